//go:build linux

package stored_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestInterruptedDatabaseImport(t *testing.T) {
	const rowCount = 1500
	record := func(t *testing.T) {
		queryDatabase(t, "PRAGMA journal_mode = WAL") // lets the test read during a commit
		for _, s := range sources {
			writeFile(t, s.name, s.generate(t, rowCount, 8<<10))
			createBlockingTable(t, s.getTableName(), rowCount-10)
			process := clitest.Start(t, workDir, "import", s.name, "--to", "data.db", "--drop", "padding")
			clitest.Await(t, "the first commit", func() bool { return queryDatabase(t, "SELECT count(*) FROM "+s.getTableName()) != "0" })
			process.Stop(os.Kill)
			queryDatabase(t, "DROP TRIGGER block")
		}
	}
	testFixtures(t, record, func(t *testing.T) {
		for _, s := range sources {
			assertPartialLoad(t, s.getTableName(), rowCount)
			for range 2 {
				runCommand(t, 0, "import", s.name, "--to", "data.db", "--drop", "padding")
				assertRows(t, s.getTableName(), rowCount)
			}
		}
	})
}

func TestFinishedDatabaseImport(t *testing.T) {
	record := func(t *testing.T) {
		for _, s := range sources {
			writeFile(t, s.name, s.generate(t, 3, 1))
			runCommand(t, 0, "import", s.name, "--to", "data.db")
		}
	}
	testFixtures(t, record, func(t *testing.T) {
		for _, s := range sources {
			// A load is identified by its content, not by its path.
			writeFile(t, "copy-"+s.name, readFile(t, s.name))
			runCommand(t, 0, "import", "copy-"+s.name, "--to", "data.db", "--table", s.getTableName())
			runCommand(t, 0, "import", s.name, "--to", "data.db")
			assertRows(t, s.getTableName(), 3)
		}
		// A file that has grown is identified by its path and the digest of its prefix.
		writeFile(t, "csv_rows.csv", generateCSV(t, 5, 1))
		for range 2 {
			runCommand(t, 0, "import", "csv_rows.csv", "--to", "data.db")
			assertRows(t, "csv_rows", 5)
		}
	})
}

func TestInterruptedAPIImport(t *testing.T) {
	const rowCount, acceptedCount = 100, 70
	record := func(t *testing.T) {
		for _, s := range sources {
			writeFile(t, s.name, s.generate(t, rowCount, 8<<10))
			api := startAPI(t)
			api.setLimit(acceptedCount)
			process := clitest.Start(t, workDir, "import", s.name, "--to", apiURL)
			clitest.Await(t, "a retry", func() bool {
				seen := map[int]bool{}
				for _, request := range api.getRequests() {
					if seen[request.ID] {
						return true
					}
					seen[request.ID] = true
				}
				return false
			})
			process.Stop(os.Kill)
			requests, err := json.Marshal(api.getRequests())
			requireNoError(t, err)
			writeFile(t, s.name+".requests", string(requests))
		}
	}
	testFixtures(t, record, func(t *testing.T) {
		for _, s := range sources {
			var earlier []apiRequest
			requireNoError(t, json.Unmarshal([]byte(readFile(t, s.name+".requests")), &earlier))
			api := startAPI(t)
			runCommand(t, 0, "import", s.name, "--to", apiURL)
			resumed := api.getRequests()
			if len(resumed) >= rowCount {
				t.Errorf("%s: %d requests, expected only the rows after the bookmark", s.name, len(resumed))
			}
			// An API that deduplicates by Idempotency-Key must end up with each row once.
			keys, accepted := map[int]string{}, map[int]bool{}
			for _, request := range append(earlier, resumed...) {
				if key, repeated := keys[request.ID]; repeated && key != request.IdempotencyKey {
					t.Errorf("%s: row %d has Idempotency-Key %q, expected %q", s.name, request.ID, request.IdempotencyKey, key)
				}
				keys[request.ID] = request.IdempotencyKey
				if request.Accepted {
					accepted[request.ID] = true
				}
			}
			assertEqual(t, fmt.Sprint(s.name, " ", len(accepted)), fmt.Sprint(s.name, " ", rowCount))
		}
	})
}
