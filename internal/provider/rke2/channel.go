package rke2

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
)

// readChannels asks RKE2's channel server at url for the newest release in each minor version's channel, such as v1.36.
func readChannels(ctx context.Context, downloads *download.Client, url string) (map[string]string, error) {
	text, err := downloads.Bytes(ctx, download.Request{URL: url})
	if err != nil {
		return nil, err
	}
	var channels struct {
		Data []struct{ ID, Latest string }
	}
	if err := json.Unmarshal(text, &channels); err != nil {
		return nil, fmt.Errorf("%s is not a list of channels: %w", download.Redact(url), err)
	}
	newest := map[string]string{}
	for _, listed := range channels.Data {
		if strings.HasPrefix(listed.Latest, listed.ID+".") {
			newest[listed.ID] = listed.Latest
		}
	}
	return newest, nil
}

func newestInChannel(ctx context.Context, downloads *download.Client, url, channel string) (string, error) {
	newest, err := readChannels(ctx, downloads, url)
	if err == nil && newest[channel] == "" {
		err = fmt.Errorf("%s lists no release of %s", download.Redact(url), channel)
	}
	return newest[channel], err
}

func (driver) NewestReleases(ctx context.Context, downloads *download.Client) ([]string, error) {
	newest, err := readChannels(ctx, downloads, catalogue().Channels)
	return slices.Collect(maps.Values(newest)), err
}

func (d driver) NewestRelease(ctx context.Context, downloads *download.Client) (string, error) {
	return newestInChannel(ctx, downloads, catalogue().Channels, "v"+config.KnownVersion(d.Cluster.EngineVersion).MajorMinor())
}

// releaseInURL matches the version in the URL of RKE2's tarball.
var releaseInURL = regexp.MustCompile(`v\d+\.\d+\.\d+%2Brke2r\d+`)

func (driver) ReleasesIn(carried *bundle.Bundle) (held []string) {
	for _, file := range carried.Files {
		if release := releaseInURL.FindString(file.Name); release != "" {
			held = append(held, strings.Replace(release, "%2B", "+", 1))
		}
	}
	return held
}
