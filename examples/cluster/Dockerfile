# An image with medusa and one project. From the repository's root:
#   docker build -f examples/cluster/Dockerfile --build-arg PROJECT=examples/vault -t medusa-vault .
FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

# Node runs npm's solc on platforms that have no native build.
FROM node:22-bookworm-slim
COPY --from=build /out/bin/medusa /usr/local/bin/medusa
ARG PROJECT=examples/vault
COPY --chown=node:node ${PROJECT} /project
USER node
WORKDIR /project
# This fetches the compiler and fills the build cache, so that nodes need neither. 7 is a failed test.
RUN medusa fuzz --workers 1 --test-limit 1 || [ $? -eq 7 ]
ENTRYPOINT ["medusa"]
CMD ["fuzz"]
