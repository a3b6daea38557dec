package kube

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestImagesInFindsContainersAtAnyDepth(t *testing.T) {
	objects, err := Parse("test", `apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec: {jobTemplate: {spec: {template: {spec: {
  initContainers: [{image: "r.test:5000/floating"}, {image: "held:latest", imagePullPolicy: IfNotPresent}],
  containers: [{image: "job:1", env: [{name: image}]}, {image: "job:1"}, {image: "eager:1", imagePullPolicy: Always}]}}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: text}, data: {image: "a picture"}}`)
	require.NoError(t, err)
	require.Equal(t, []ImageUse{{"eager:1", true}, {"held:latest", false}, {"job:1", false}, {"r.test:5000/floating", true}}, ImagesIn(objects))
}
