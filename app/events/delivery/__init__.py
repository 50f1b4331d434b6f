"""Sends the journal of events to an MQTT broker and to a webhook."""
