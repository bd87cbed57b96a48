# `make image`, or from the top of the repository: docker build -f deploy/Dockerfile -t moonloop:0.2.0 .
FROM debian:12-slim AS build
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update -qq && apt-get upgrade -qq -y \
    && apt-get install -qq -y --no-install-recommends ca-certificates make tzdata
WORKDIR /src
COPY tools tools
RUN tools/install build
COPY . .
RUN make && cmake --install build --strip --prefix /opt/moonloop \
    && deploy/make-root /opt/moonloop/bin/moonloop /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/moonloop"]
