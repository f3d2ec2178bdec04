package servers

import "testing"

func TestDataSurvivesRestart(t *testing.T) {
	const fill, read = "CREATE TABLE t (a INT, b TEXT); INSERT INTO t VALUES (1, NULL)", "SELECT * FROM t"
	for name, c := range map[string]struct {
		start            func(testing.TB) *Server
		fill, read, want string
	}{
		"postgres": {Postgres, fill, read, "1|NULL"},
		"mariadb":  {MariaDB, fill, read, "1|NULL"},
		"redis":    {Redis, "SET a 1", "GET a", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := c.start(t)
			s.Query(t, c.fill)
			s.Restart()
			if got := s.Query(t, c.read); got != c.want {
				t.Errorf("got %q", got)
			}
		})
	}
}
