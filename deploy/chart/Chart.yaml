apiVersion: v2
name: moonloop
description: Runs Kubernetes controllers written in Lua
type: application
version: 0.2.0
appVersion: "0.2.0"
