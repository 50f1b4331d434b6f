"""What happened: from the agent's tracks to stored events, and on to whoever wants to be told.

`detection` and `recording` run beside the learner, fed by `monitor` in a worker or by `review` in `ownflow run`.
`storage` and `delivery` run in the server, under `service`.
"""
