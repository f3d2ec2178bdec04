package validate_test

import (
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestManual(t *testing.T) { clitest.Manual(t, t.TempDir(), "validate.md") }
