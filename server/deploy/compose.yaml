# Two servers behind nginx. See docs/deployment.md.
name: voxsieve

x-voxsieve: &voxsieve
  build: ../..
  environment:
    VOXSIEVE_TOKEN: ${VOXSIEVE_TOKEN:?set VOXSIEVE_TOKEN to a secret that both servers share}
    VOXSIEVE_WORKERS: ${VOXSIEVE_WORKERS:-1}
    VOXSIEVE_ALLOW_ORIGIN: ${VOXSIEVE_ALLOW_ORIGIN:-}
    VOXSIEVE_DRAIN_SECONDS: "120"
    # So that one worker's uploads and results fit the tmpfs.
    VOXSIEVE_MAX_UPLOADS: "4"
    VOXSIEVE_MAX_UPLOAD_MIB: "128"
    VOXSIEVE_MAX_RESULT_MIB: "350"
  stop_grace_period: 150s  # The drain, and 30 s for the last audio.
  restart: unless-stopped
  read_only: true
  tmpfs:
    - /tmp:size=2g,mode=1777
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  voxsieve-1: *voxsieve
  voxsieve-2: *voxsieve
  nginx:
    image: nginx:stable
    ports: ["443:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
      - ./tls:/etc/nginx/tls:ro
    restart: unless-stopped
    stop_grace_period: 150s
    depends_on:
      voxsieve-1: {condition: service_healthy}
      voxsieve-2: {condition: service_healthy}
