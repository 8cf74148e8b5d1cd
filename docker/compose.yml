# From the folder that holds your images:
#   HOST_USER=$(id -u):$(id -g) docker compose -f PATH/TO/docker/compose.yml run --rm rototrans \
#     mpirun -n 2 rototrans analyze images -o out
services:
  rototrans:
    image: rototrans
    build:
      context: ..
      dockerfile: docker/Dockerfile
    user: ${HOST_USER:-1000:1000}
    volumes:
      - ${PWD}:/data
    shm_size: 1gb
