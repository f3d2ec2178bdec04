package hub_test

import (
	"slices"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestImportWithoutHome(t *testing.T) {
	command := clitest.Command(t.TempDir(), "serve", "--listen", "127.0.0.1:0", "--db", "hub.db", "--path.data", "state")
	command.Env = slices.DeleteFunc(command.Env, func(variable string) bool {
		return strings.HasPrefix(variable, "HOME=") || strings.HasPrefix(variable, "XDG_STATE_HOME=")
	})
	h := startHub(t, command)
	upload := h.upload("t.csv", "id,name\n1,Oak\n2\n3,Ash\n")
	equal(t, get[preview](h, "POST "+upload+"/preview", "{}").Obstacle, "")
	equal(t, outcome(h.load(upload, "{}")), "done: 2 written, 1 set aside")
	equal(t, h.query("SELECT name FROM t"), "Oak\nAsh")
}
