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

func TestChecksumOfANameThatTheURLEscapes(t *testing.T) {
	sum := strings.Repeat("ab", 32)
	for listed, inURL := range map[string]string{
		"rke2-v1+r1.tgz": "rke2-v1%2Br1.tgz", "rke2-v1%2Br1.tgz": "rke2-v1%2Br1.tgz", "my tool": "my%20tool", "outil-é": "outil-é",
	} {
		got, err := ChecksumOf("https://files.test/"+inURL, "https://files.test/sums", []byte(sum+"  "+listed+"\n"))
		require.NoError(t, err, listed)
		assert.Equal(t, sum, got, listed)
	}
}
