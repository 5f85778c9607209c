#!/bin/sh
# Gives the control plane of docker-compose.yml a certificate, a token and a kubeconfig, once.
set -eu
cd /pki
if [ -e kubeconfig ]; then exit; fi

openssl req -config /dev/null -x509 -newkey rsa:2048 -noenc -days 3650 -subj /CN=kube-apiserver \
  -addext subjectAltName=DNS:kube-apiserver -keyout server.key -out server.crt
token=$(openssl rand -hex 24)
echo "$token,admin,admin,system:masters" >tokens.csv
cat >kubeconfig <<EOF
apiVersion: v1
kind: Config
current-context: playground
contexts:
  - {name: playground, context: {cluster: playground, user: admin}}
clusters:
  - {name: playground, cluster: {server: "https://kube-apiserver:6443", certificate-authority: /pki/server.crt}}
users:
  - {name: admin, user: {token: "$token"}}
EOF
# The containers that mount this volume run as several users.
chmod a+r ./*
