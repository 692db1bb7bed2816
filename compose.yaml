# docker compose run --rm client
services:
  dataproc:
    build: .
    image: dataproc-emulator
    ports:
      # The emulator accepts any caller, so the port stays off the network.
      - "127.0.0.1:8470:8470"
    volumes:
      - data:/data

  # Stands for your own service. `env` points its Google clients at the emulator.
  client:
    build:
      context: .
      dockerfile_inline: |
        FROM python:3.15-slim
        RUN pip install --no-cache-dir google-cloud-dataproc
        COPY --from=emulator /usr/local/bin/dataproc-emulator /usr/local/bin/
      additional_contexts:
        emulator: service:dataproc
    profiles: [example]
    depends_on:
      dataproc:
        condition: service_healthy
    environment:
      DATAPROC_EMULATOR_HOST: dataproc:8470
    entrypoint: [sh, -ec, 'settings=$$(dataproc-emulator env); eval "$$settings"; exec "$$@"', sh]
    command:
      - python
      - -c
      - |
        import os
        from google.cloud import dataproc_v1

        endpoint = {"api_endpoint": "us-central1-dataproc.googleapis.com:443"}
        batch = dataproc_v1.BatchControllerClient(client_options=endpoint).create_batch(
            parent=f"projects/{os.environ['GOOGLE_CLOUD_PROJECT']}/locations/us-central1",
            batch={"pyspark_batch": {"main_python_file_uri": "gs://code/etl.py"}},
        ).result()
        print(batch.name, batch.state.name)

volumes:
  data:
