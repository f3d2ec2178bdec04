package sqldb

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"datastash/event"
	"datastash/plugin"
)

// openTable opens a new connection to the table t of the SQLite file in directory.
func openTable(t *testing.T, directory string) *Table {
	t.Helper()
	address, err := ParseAddress(filepath.Join(directory, "data.db"))
	requireNoError(t, err)
	db := Open(address, nil)
	t.Cleanup(func() { db.Close() })
	return db.Table(Spec{Name: "t"})
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func executeSQL(t *testing.T, table *Table, sql string) [][]string {
	t.Helper()
	rows, err := table.db.Query(t.Context(), sql)
	requireNoError(t, err)
	return rows
}

func assertStoredIDs(t *testing.T, table *Table, expected string) {
	t.Helper()
	if ids := executeSQL(t, table, "SELECT group_concat(id, ' ' ORDER BY rowid) FROM t")[0][0]; ids != expected {
		t.Errorf("the table has the ids %q, expected %q", ids, expected)
	}
}

func newIDBatch(table *Table, ids ...int64) *Batch {
	b := table.NewBatch()
	for _, id := range ids {
		b.Add([]event.Field{{Key: event.KeyOf("id"), Value: event.Int(id)}})
	}
	return b
}

func newCheckpoint(table *Table) *sourceCheckpoint {
	return &sourceCheckpoint{table: table, source: "source", name: "rows.csv"}
}

// newCheckpointedBatch returns a batch of rows whose offsets in the source equal their ids.
func newCheckpointedBatch(checkpoint *sourceCheckpoint, ids ...int64) *Batch {
	b := newIDBatch(checkpoint.table, ids...)
	b.checkpoint, b.chunk = checkpoint, &plugin.Chunk{End: plugin.Mark{Offset: slices.Max(ids) + 1}}
	for _, id := range ids {
		b.chunk.Rows = append(b.chunk.Rows, plugin.Row{Offset: id})
	}
	return b
}

func assertCheckpoint(t *testing.T, table *Table, offset, rowCount, rejectedCount int64) {
	t.Helper()
	stored := newCheckpoint(table)
	requireNoError(t, table.db.do(t.Context(), func() error { return stored.load(t.Context()) }))
	if p := stored.saved; p.End.Offset != offset || p.Rows != rowCount || p.Refused != rejectedCount {
		t.Errorf("the checkpoint is %+v, expected offset %d, %d rows and %d rejected", p, offset, rowCount, rejectedCount)
	}
}

func TestCommitRejectsOnlyFailingRows(t *testing.T) {
	table := openTable(t, t.TempDir())
	executeSQL(t, table, "CREATE TABLE t (id INTEGER CHECK (id % 3 <> 0))")
	b := newCheckpointedBatch(newCheckpoint(table), 1, 2, 3, 4, 5, 6, 7)
	requireNoError(t, table.db.Commit(t.Context(), b))
	if len(b.Rejections) != 2 || b.Rejections[0].Row != 2 || b.Rejections[1].Row != 5 {
		t.Errorf("the rejections are %v, expected rows 2 and 5", b.Rejections)
	}
	assertStoredIDs(t, table, "1 2 4 5 7")
	assertCheckpoint(t, table, 8, 5, 2)
}

func TestAtomicBatchRollsBackAloneAndKeepsItsKeyUnused(t *testing.T) {
	table := openTable(t, t.TempDir())
	executeSQL(t, table, "CREATE TABLE t (id INTEGER CHECK (id > 0))")
	failing := newIDBatch(table, 1, -1)
	failing.Atomic, failing.IdempotencyKey = true, "key"
	requireNoError(t, table.db.Commit(t.Context(), failing, newIDBatch(table, 2)))
	assertStoredIDs(t, table, "2")
	for _, expectedRepeat := range []bool{false, true} {
		b := newIDBatch(table, 3)
		b.IdempotencyKey = "key"
		requireNoError(t, table.db.Commit(t.Context(), b))
		if b.Repeated != expectedRepeat {
			t.Errorf("Repeated is %v, expected %v", b.Repeated, expectedRepeat)
		}
		assertStoredIDs(t, table, "2 3")
	}
}

func TestFailedCommitStoresNeitherRowsNorCheckpoint(t *testing.T) {
	table := openTable(t, t.TempDir())
	checkpoint := newCheckpoint(table)
	requireNoError(t, table.db.Commit(t.Context(), newCheckpointedBatch(checkpoint, 0)))
	failure := errors.New("the rejects file is not writable")
	err := table.db.commit(t.Context(), []*Batch{newCheckpointedBatch(checkpoint, 1)}, false, func() error { return failure })
	if !errors.Is(err, failure) {
		t.Fatalf("commit returned %v, expected %v", err, failure)
	}
	assertStoredIDs(t, table, "0")
	assertCheckpoint(t, table, 1, 1, 0)
	requireNoError(t, table.db.Commit(t.Context(), newCheckpointedBatch(checkpoint, 1)))
	assertStoredIDs(t, table, "0 1")
}

func TestSuccessorSkipsCommittedRowsAndSupersedesTheOwner(t *testing.T) {
	directory := t.TempDir()
	owner, successor := newCheckpoint(openTable(t, directory)), newCheckpoint(openTable(t, directory))
	requireNoError(t, owner.table.db.Commit(t.Context(), newCheckpointedBatch(owner, 0, 1)))
	requireNoError(t, successor.table.db.Commit(t.Context(), newCheckpointedBatch(successor, 0, 1, 2)))
	if err := owner.table.db.Commit(t.Context(), newCheckpointedBatch(owner, 2, 3)); !errors.Is(err, ErrSuperseded) {
		t.Errorf("Commit returned %v, expected ErrSuperseded", err)
	}
	assertStoredIDs(t, successor.table, "0 1 2")
	assertCheckpoint(t, successor.table, 3, 3, 0)
}

func TestStaleCheckpointIsReloaded(t *testing.T) {
	directory := t.TempDir()
	owner, stale := newCheckpoint(openTable(t, directory)), newCheckpoint(openTable(t, directory))
	stale.loaded = true // as if it was read before the owner's commit
	requireNoError(t, owner.table.db.Commit(t.Context(), newCheckpointedBatch(owner, 0, 1)))
	requireNoError(t, stale.table.db.Commit(t.Context(), newCheckpointedBatch(stale, 0, 1, 2)))
	assertStoredIDs(t, stale.table, "0 1 2")
}

func TestCommitDetectsASchemaChange(t *testing.T) {
	directory := t.TempDir()
	table := openTable(t, directory)
	requireNoError(t, table.db.Commit(t.Context(), newIDBatch(table, 1)))
	executeSQL(t, openTable(t, directory), "DROP TABLE t")
	requireNoError(t, table.db.Commit(t.Context(), newIDBatch(table, 2)))
	assertStoredIDs(t, table, "2")
}

func TestInDoubtCommitIsResolvedByTheWriterSerial(t *testing.T) {
	for serial, expectedCommitted := range map[int64]bool{4: false, 5: true} {
		db := openTable(t, t.TempDir()).db
		db.commits = 4
		c := &commit{db: db, usesCheckpointTable: true, inDoubt: true}
		var committed bool
		requireNoError(t, db.do(t.Context(), func() error {
			requireNoError(t, db.prepareCheckpointTable(t.Context()))
			_, err := db.insert(t.Context(), entry{id: db.writerID(), kind: entryWriter, serial: serial})
			requireNoError(t, err)
			committed, err = c.resolveInDoubtCommit(t.Context())
			return err
		}))
		if committed != expectedCommitted || c.inDoubt {
			t.Errorf("serial %d: committed is %v and inDoubt %v, expected %v and false", serial, committed, c.inDoubt, expectedCommitted)
		}
	}
}
