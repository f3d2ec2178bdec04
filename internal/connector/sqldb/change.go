package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"

	"datastash/internal/connector/sqlite"
)

// DriftPolicy decides about fields that an existing table has no column for, and
// columns that Spec.Columns lacks. The zero value is DriftAdd.
type DriftPolicy string

// The policies. Under DriftAdd and DriftIgnore, a missing column is only reported.
const (
	DriftAdd    DriftPolicy = "add"
	DriftIgnore DriftPolicy = "ignore"
	DriftFail   DriftPolicy = "fail"
)

// ChangeKind is the kind of a Change.
type ChangeKind string

// The kinds. MissingColumn and IgnoredColumn are drift that leaves the table as it is.
const (
	CreateTable   ChangeKind = "create_table"
	AddColumn     ChangeKind = "add_column"
	RetypeColumn  ChangeKind = "retype_column"
	AddKey        ChangeKind = "add_key"
	MissingColumn ChangeKind = "missing_column"
	IgnoredColumn ChangeKind = "ignored_column"
)

// Change is one DDL step, or one difference between the source and the table.
type Change struct {
	Kind ChangeKind `json:"kind"`
	// Column lists the key's columns for AddKey.
	Column  string `json:"column,omitempty"`
	OldType string `json:"old_type,omitempty"`
	NewType string `json:"new_type,omitempty"`
	// SQL is empty for drift, and for RetypeColumn in SQLite, which rebuilds the table.
	SQL string `json:"sql,omitempty"`
	// Hint is set on a new column that looks like a missing one renamed.
	Hint string `json:"hint,omitempty"`
}

// String describes the change, whether it is planned or applied.
func (c Change) String() string {
	var text string
	switch c.Kind {
	case CreateTable:
		text = "new table"
	case AddColumn:
		text = fmt.Sprintf("new column %q (%s)", c.Column, c.NewType)
	case RetypeColumn:
		text = fmt.Sprintf("column %q changes from %s to %s", c.Column, c.OldType, c.NewType)
	case AddKey:
		text = "new unique index on " + c.Column
	case MissingColumn:
		text = fmt.Sprintf("column %q is not in the source", c.Column)
	case IgnoredColumn:
		text = fmt.Sprintf("new column %q is not loaded", c.Column)
	}
	if c.Hint != "" {
		text += "; " + c.Hint
	}
	return text
}

// PlanChanges returns what Prepare would report, and writes nothing. If Prepare
// would stop because of drift, it returns that error along with the changes.
func (t *Table) PlanChanges(ctx context.Context) (changes []Change, err error) {
	err = t.planChanges(ctx, func(_ *Table, _ *layout, planned []Change, errDrift error) error {
		changes = planned
		return errDrift
	})
	return changes, err
}

// planChanges calls use with a copy of t that has a read-only connection, and with the result of planSteps.
func (t *Table) planChanges(ctx context.Context, use func(planned *Table, existing *layout, changes []Change, errDrift error) error) error {
	db := OpenReader(t.db.address, t.db.retrier)
	defer db.Close()
	if _, err := os.Stat(db.address.Path); db.address.Path != "" && errors.Is(err, fs.ErrNotExist) {
		empty, err := sqlite.Open("", "")
		if err != nil {
			return err
		}
		db.conn = &sqliteConn{db: empty}
	}
	planned := db.Table(t.spec)
	planned.Log = t.Log
	return db.do(ctx, func() error {
		if err := planned.resolve(ctx); err != nil {
			return err
		}
		l, err := planned.readLayout(ctx)
		if err != nil {
			return err
		}
		steps, err := planned.planSteps(ctx, l, nil)
		var changes []Change
		for _, s := range steps {
			changes = append(changes, s.Change)
		}
		return use(planned, l, changes, err)
	})
}

// maxChanges bounds a changeLog, since events may have any number of field names.
const maxChanges = 5000

// changeLog holds the distinct changes that have been reported.
type changeLog struct {
	mu      sync.Mutex
	changes []Change
}

// ListChanges returns the changes that were applied and the drift that was found, in order.
func (t *Table) ListChanges() []Change {
	t.changeLog.mu.Lock()
	defer t.changeLog.mu.Unlock()
	return slices.Clone(t.changeLog.changes)
}

func (t *Table) report(c Change) {
	log := &t.changeLog
	log.mu.Lock()
	defer log.mu.Unlock()
	isSame := func(other Change) bool {
		return other.Kind == c.Kind && other.Column == c.Column && other.SQL == c.SQL && other.NewType == c.NewType
	}
	if len(log.changes) < maxChanges && !slices.ContainsFunc(log.changes, isSame) {
		log.changes = append(log.changes, c)
		t.getLogger().Info(fmt.Sprintf("table %s: %s", t.getDisplayName(), c))
	}
}

func (t *Table) getLogger() *slog.Logger { return cmp.Or(t.Log, slog.Default()) }
