# The image that `nextwatch compile` names. For GPUs: --build-arg LOCK=requirements-gpu.lock
FROM python:3.11-slim-bookworm
ARG LOCK=requirements.lock
COPY ${LOCK} /tmp/requirements.lock
RUN pip install --no-cache-dir --no-deps --requirement /tmp/requirements.lock
COPY . /tmp/nextwatch
RUN pip install --no-cache-dir --no-deps /tmp/nextwatch && rm -r /tmp/nextwatch
# Where Kubernetes on Google Cloud mounts the GPU's driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
ENTRYPOINT ["nextwatch"]
