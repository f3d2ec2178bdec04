package elasticsearch_test

import (
	"fmt"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// numbered returns a table whose column n counts from 0, and whose ids recur.
func numbered(rows, ids int) string {
	var csv strings.Builder
	csv.WriteString("id,n\n")
	for n := range rows {
		fmt.Fprintf(&csv, "%d,%d\n", n%ids, n)
	}
	return csv.String()
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
