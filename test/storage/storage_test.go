// Package storage_test drives directories, archives, S3 and SFTP through the command line.
package storage_test

import (
	"os"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) {
	// Without these, a test that lacks a server would contact AWS or the instance metadata service.
	if os.Getenv("AWS_ENDPOINT_URL") == "" {
		os.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
		os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	}
	clitest.Main(m)
}

func TestManual(t *testing.T) {
	clitest.RequireExecutable(t, "python3")
	clitest.Manual(t, t.TempDir(), "storage.md")
}

// runCommand runs datastash with the space-separated arguments, and checks its exit
// status and that its standard error has each of expectedMessages.
func runCommand(t *testing.T, directory, arguments string, expectedStatus int, expectedMessages ...string) clitest.Result {
	t.Helper()
	result := clitest.Run(t, directory, "", strings.Fields(arguments)...)
	if result.Status != expectedStatus {
		t.Fatalf("%s: exit status %d, expected %d\n%s", arguments, result.Status, expectedStatus, result.Stderr)
	}
	for _, message := range expectedMessages {
		if !strings.Contains(result.Stderr, message) {
			t.Errorf("%s: stderr lacks %q:\n%s", arguments, message, result.Stderr)
		}
	}
	return result
}

// checkIDs imports sources to standard output, and compares the rows with the space-separated expectedIDs.
func checkIDs(t *testing.T, directory, sources, expectedIDs string, expectedMessages ...string) clitest.Result {
	t.Helper()
	result := runCommand(t, directory, "import "+sources+" --to -", 0, expectedMessages...)
	if actual := extractIDs(result.Stdout); actual != expectedIDs {
		t.Errorf("%s: ids %q, expected %q\n%s", sources, actual, expectedIDs, result.Stderr)
	}
	return result
}

// extractIDs returns the id values in JSON Lines, separated by spaces.
func extractIDs(lines string) string {
	var ids []string
	for line := range strings.Lines(lines) {
		_, value, _ := strings.Cut(line, `"id":`)
		ids = append(ids, strings.Trim(value[:max(strings.IndexAny(value, ",}"), 0)], `"`))
	}
	return strings.Join(ids, " ")
}

func formatTable(id string) string { return "id,name\n" + id + ",Ann\n" }
