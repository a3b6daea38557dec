package config

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func expandedUnder(t require.TestingT, text string) any {
	settings, err := SettingsOf("key: [" + strconv.Quote(text) + "]")
	require.NoError(t, err)
	settings, err = settings.ExpandUnder("cluster.", func(name string) (any, bool, error) { return "<" + name + ">", true, nil })
	require.NoError(t, err)
	values, err := settings.Values()
	require.NoError(t, err)
	return values["key"].([]any)[0]
}

func TestExpandUnderLeavesEveryOtherDollarAlone(t *testing.T) {
	require.Equal(t, "<cluster.name> ${X:-<cluster.a>} ${cluster.b}", expandedUnder(t, "${cluster.name} ${X:-${cluster.a}} $${cluster.b}"))
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"$", "{", "}", "${", "$${", " ", "HOME", "cluster"})).Draw(t, "pieces"), "")
		require.Equal(t, text, expandedUnder(t, text))
	})
}
