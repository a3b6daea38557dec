package download

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChecksumOf(t *testing.T) {
	const file, listURL = "https://files.test/v1/tool?token=secret", "https://user:secret@files.test/sums"
	sum, other := strings.Repeat("ab", 32), strings.Repeat("0", 64)
	for _, list := range []string{
		sum, "\ufeff" + strings.ToUpper(sum) + "\r\n", sum + "  tool\n", sum + " *./dist/tool",
		other + " tool.exe\r\n" + sum + " tool\r\n",
	} {
		got, err := ChecksumOf(file, listURL, []byte(list))
		require.NoError(t, err, list)
		assert.Equal(t, sum, got, list)
	}
	for _, list := range []string{"", "<Error>NoSuchKey</Error>", sum[1:], sum + " my-tool"} {
		_, err := ChecksumOf(file, listURL, []byte(list))
		require.EqualError(t, err, "https://files.test/sums holds no SHA-256 for tool", list)
	}
}
