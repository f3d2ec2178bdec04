package sqldb

import (
	"errors"
	"path/filepath"
	"testing"

	"datastash/internal/base/diag"
)

func TestPanicRollsBackTheTransaction(t *testing.T) {
	address, err := ParseAddress(filepath.Join(t.TempDir(), "data.db"))
	if err != nil {
		t.Fatal(err)
	}
	db := Open(address, nil)
	defer db.Close()
	err = db.do(t.Context(), func() error {
		if err := execAll(t.Context(), db.conn, "CREATE TABLE t (id INTEGER)", "BEGIN", "INSERT INTO t VALUES (1)"); err != nil {
			return err
		}
		panic("a bug")
	})
	if _, panicked := errors.AsType[*diag.PanicError](err); !panicked {
		t.Fatalf("do returned %v, expected the panic", err)
	}
	rows, err := db.Query(t.Context(), "SELECT id FROM t")
	if err != nil || len(rows) != 0 {
		t.Errorf("after the panic the table has rows %v, error %v", rows, err)
	}
}
