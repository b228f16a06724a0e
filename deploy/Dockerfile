# From the repository's root: docker build -f deploy/Dockerfile -t gaspath .
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/gaspath \
    && /opt/gaspath/bin/pip install --no-cache-dir --constraint constraints.txt '.[fast]'

FROM python:3.11-slim
COPY --from=build /opt/gaspath /opt/gaspath
RUN useradd --uid 10001 --no-create-home gaspath && install -d -o gaspath /data
# Numba's cache goes to /tmp so that the rest of the file system can be read-only.
ENV PATH=/opt/gaspath/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 9464
ENTRYPOINT ["gaspath"]
CMD ["run"]
