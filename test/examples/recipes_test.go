package examples_test

import (
	"testing"

	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

func TestRecipes(t *testing.T) {
	database := servers.Postgres(t)
	runRecipes := func(t *testing.T, dropURL string) {
		t.Setenv("DROP", dropURL)
		t.Setenv("DATABASE_URL", database.NewDatabase(t))
		clitest.Manual(t, t.TempDir(), "recipes.md")
	}
	t.Run("sftp", func(t *testing.T) {
		server := servers.OpenSSH(t)
		server.SetEnvironment(t)
		runRecipes(t, server.URL)
	})
	t.Run("s3", func(t *testing.T) {
		servers.SetS3Environment(t, servers.SeaweedFS(t).URL)
		runRecipes(t, "s3://test/orders")
	})
}
