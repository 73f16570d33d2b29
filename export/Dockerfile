ARG TF_SERVING_VERSION=2.21.0
FROM tensorflow/serving:${TF_SERVING_VERSION}

COPY models.config batching.config monitoring.config /config/

# Mount the folder of numbered versions at /models/fakesent.
EXPOSE 8500 8501
# With the two load flags, a damaged version holds up no other, and is given up after 15 seconds.
ENTRYPOINT ["tensorflow_model_server", \
    "--port=8500", \
    "--rest_api_port=8501", \
    "--grpc_max_threads=256", \
    "--num_load_threads=2", \
    "--load_retry_interval_micros=3000000", \
    "--model_config_file=/config/models.config", \
    "--enable_batching=true", \
    "--batching_parameters_file=/config/batching.config", \
    "--monitoring_config_file=/config/monitoring.config"]
