apiVersion: v2
name: moonloop
description: Runs Kubernetes controllers written in Lua
type: application
version: 0.1.0
appVersion: "0.1.0"
