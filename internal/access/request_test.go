package access

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validation"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

func TestRequestsAsPeopleTypeThem(t *testing.T) {
	got, err := ParseRequest(" Mary.O'Neil+ops@Example.COM\r", "Admin", "7D")
	require.NoError(t, err)
	require.Equal(t, Request{"mary.o'neil+ops@example.com", Admin, 7 * 24 * time.Hour}, got)
	require.Equal(t, "access-mary.o-neil-ops-at-example.com-id", accountName(got.Name, "id"))

	for typed, message := range map[[3]string]string{
		{"", "view", "8h"}:                       "cannot be the name",
		{"Mary Major", "view", "8h"}:             "cannot be the name",
		{"josé", "view", "8h"}:                   "cannot be the name",
		{"system:masters", "view", "8h"}:         "cannot be the name",
		{strings.Repeat("a", 101), "view", "8h"}: "longer than 100",
		{"a", "", "8h"}:                          "no role is given",
		{"a", "edit", "8h"}:                      `no role "edit"`,
		{"a", "view", "8"}:                       "not a length of time",
		{"a", "view", "1.5d"}:                    "not a length of time",
		{"a", "view", "0"}:                       "shorter than",
		{"a", "view", "-1h"}:                     "shorter than",
		{"a", "view", "9m59s"}:                   "shorter than",
		{"a", "view", "366d"}:                    "longer than a year",
		{"a", "view", "213504d"}:                 "not a length of time",
	} {
		_, err := ParseRequest(typed[0], typed[1], typed[2])
		require.ErrorContains(t, err, message, typed)
		require.NotEmpty(t, fail.HintOf(err), typed)
	}
}

func TestEveryNameGivesAValidAccount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typed := rapid.StringMatching(`[aZ0][aZ0_.+'-]{0,59}(@[aZ0][aZ0.-]{0,38})?`).Draw(t, "name")
		name, err := ParseName(typed)
		require.NoError(t, err)
		shouted, err := ParseName(strings.ToUpper(typed))
		require.NoError(t, err)
		require.Equal(t, name, shouted)
		account := accountName(name, "abcd2345")
		require.Empty(t, validation.ValidateServiceAccountName(account, false))
		require.True(t, strings.HasSuffix(account, "-abcd2345"), account)
	})
}
