FROM python:3.14-slim

# By default PyTorch comes with CUDA, and that build runs on a CPU too. docs/docker.md shows how to get a smaller one.
ARG TORCH_INDEX=
RUN pip install --no-cache-dir ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch

COPY pyproject.toml README.md /src/
COPY agent /src/agent
COPY app /src/app
COPY web /src/web
RUN pip install --no-cache-dir /src && rm -r /src

RUN useradd --uid 1000 --create-home --groups video ownflow && install -d -o ownflow -g ownflow -m 700 /state
USER 1000
WORKDIR /home/ownflow

# Beyond loopback the server requires a token, and prints one if none is given.
ENV OWNFLOW_HOST=0.0.0.0 OWNFLOW_PORT=8000 OWNFLOW_STATE_DIR=/state HF_HOME=/state/models PYTHONUNBUFFERED=1
VOLUME /state
EXPOSE 8000

# A bare connection, so that it holds with TLS as well.
HEALTHCHECK --start-period=30s \
  CMD ["python", "-c", "import os, socket; socket.create_connection(('127.0.0.1', os.environ['OWNFLOW_PORT']), 5)"]
ENTRYPOINT ["ownflow"]
CMD ["serve"]
