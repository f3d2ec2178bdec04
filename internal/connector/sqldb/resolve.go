package sqldb

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"datastash/internal/format/schema"
)

// tableInfo is what a server knows of a table besides its columns.
type tableInfo struct {
	// schemaName and name are resolved, also for a table that is yet to be created.
	schemaName, name string
	// isVisible is set if the table exists, and its unqualified name refers to it.
	isVisible bool
	// isPlain is set for a Postgres table that is neither partitioned nor a view.
	isPlain, isView, hasRowSecurity, referencesItself bool
	// isStrict and hasTriggers are SQLite's.
	isStrict, hasTriggers bool
}

// progressTable is a location of the checkpoint table.
type progressTable struct {
	*Table
	// isAllowed is set if this user may use it or, unless it exists, create it.
	exists, isAllowed bool
}

const temporarySchema = "pg_temp"

// label is the table's name in the checkpoint table, which does not depend on how it was given.
// It is unqualified within one schema, so that a copy of the schema keeps its history.
func (t *Table) label() string {
	switch {
	case t.storedLabel != "":
		return t.storedLabel
	case t.resolved == nil:
		return t.getDisplayName()
	}
	return t.getCanonicalLabel(t.db.progressTables[0])
}

func (t *Table) getCanonicalLabel(progress progressTable) string {
	if progress.spec.Schema == t.resolved.schemaName {
		return t.resolved.name
	}
	return t.resolved.schemaName + "." + t.resolved.name
}

// hasCheckpointTable reports whether both the table and its checkpoint table exist.
func (t *Table) hasCheckpointTable(ctx context.Context) (bool, error) {
	if err := t.resolve(ctx); err != nil {
		return false, err
	}
	for _, table := range []*Table{t, t.db.progressTables[0].Table} {
		if columns, err := t.db.conn.describe(ctx, table); len(columns) == 0 {
			return false, err
		}
	}
	return true, nil
}

// resolve finds the table's label. The first table of a DB also selects the checkpoint
// table: the one with its history, else one that exists, else one that may be created.
func (t *Table) resolve(ctx context.Context) (err error) {
	db := t.db
	if t.resolved != nil {
		return nil
	}
	info, err := db.conn.describeTable(ctx, t)
	if err != nil {
		return err
	}
	t.resolved = &info
	defer func() {
		if err != nil {
			t.resolved = nil
		}
	}()
	if db.address.Dialect == schema.SQLite {
		return nil // There is one schema.
	}
	candidates := db.progressTables
	if !db.isProgressSelected {
		if candidates, err = db.conn.listProgressTables(ctx, t, info.schemaName); err != nil {
			return err
		}
	}
	for _, candidate := range candidates {
		if !candidate.exists || !candidate.isAllowed {
			continue
		}
		if t.storedLabel, err = t.findStoredLabel(ctx, candidate); err != nil {
			return err
		} else if t.storedLabel != "" {
			if t.spec.ProgressSchema != "" && t.spec.ProgressSchema != candidate.spec.Schema {
				t.getLogger().Warn(fmt.Sprintf("table %s: its history stays in %s, where it began", t.getDisplayName(), candidate.getDisplayName()))
			}
			db.progressTables, db.isProgressSelected = []progressTable{candidate}, true
			return nil
		}
	}
	if !db.isProgressSelected {
		err = t.selectProgressTable(ctx, candidates)
	}
	return err
}

// findStoredLabel returns the label under which progress has the table's history, if any.
// Release 1.0.0 stored the name as it was given, and no entryResolved.
func (t *Table) findStoredLabel(ctx context.Context, progress progressTable) (string, error) {
	canonical, qualified := t.getCanonicalLabel(progress), t.resolved.schemaName+"."+t.resolved.name
	labels := []string{t.getDisplayName(), qualified, t.resolved.name}
	if canonical == qualified { // The bare name may be that of another table.
		namesake, err := t.db.conn.describe(ctx, t.db.Table(Spec{Schema: progress.spec.Schema, Name: t.spec.Name}))
		if err != nil {
			return "", err
		} else if len(namesake) > 0 || !t.resolved.isVisible {
			labels = []string{qualified, qualified, qualified}
		}
	}
	found, err := t.db.conn.query(ctx, progress.bindStatement("SELECT DISTINCT table_name, CASE kind WHEN ? THEN 1 ELSE 0 END FROM "+checkpointTable+
		" WHERE table_name IN (?, ?, ?)"), entryResolved, labels[0], labels[1], labels[2])
	hasEntry := func(label, isResolved string) bool {
		return slices.ContainsFunc(found, func(row []string) bool { return row[0] == label && row[1] == isResolved })
	}
	if hasEntry(canonical, "1") {
		return canonical, nil
	}
	for _, label := range labels {
		if hasEntry(label, "0") && !hasEntry(label, "1") {
			return label, nil
		}
	}
	return "", err
}

// markResolved records that the table's label is canonical.
func (t *Table) markResolved(ctx context.Context) (err error) {
	if !t.isMarked && t.db.address.Dialect != schema.SQLite && t.label() == t.getCanonicalLabel(t.db.progressTables[0]) {
		_, err = t.db.insert(ctx, t.entry(entryResolved, ""))
	}
	t.isMarked = err == nil
	return err
}

// selectProgressTable selects where the history of a table without one will be.
func (t *Table) selectProgressTable(ctx context.Context, candidates []progressTable) error {
	var existing, creatable []progressTable
	needed := progressTable{Table: t.db.Table(Spec{Schema: cmp.Or(t.spec.ProgressSchema, t.resolved.schemaName), Name: checkpointTable})}
	for _, candidate := range candidates {
		switch {
		case t.spec.ProgressSchema != "" && candidate.spec.Schema != t.spec.ProgressSchema:
		// MySQL has no search path, so only the table's own database is found from any other.
		case candidate.isAllowed && (candidate.exists || t.db.address.Dialect == schema.MySQL):
			existing = append(existing, candidate)
		case candidate.isAllowed:
			creatable = append(creatable, candidate)
		case candidate.exists && !needed.exists:
			needed = candidate
		}
	}
	selected, warning := append(existing, creatable...), ""
	if len(selected) == 0 {
		if !t.isSafeWithoutHistory(ctx) {
			return t.explainNoHistory(needed)
		}
		selected = []progressTable{{Table: t.db.Table(Spec{Schema: temporarySchema, Name: checkpointTable})}}
		warning = "this load is not recorded, so it cannot be continued or recognized later"
	} else if needed.exists && len(existing) == 0 {
		warning = "loads by other roles are not recognized, since this one keeps its own history in " + selected[0].getDisplayName()
	}
	if warning != "" {
		t.getLogger().Warn(fmt.Sprintf("table %s: %s; %s", t.getDisplayName(), warning, needed.describeGrant()))
	}
	t.db.progressTables, t.db.isProgressSelected = selected, true
	return nil
}

// isSafeWithoutHistory reports whether an import can keep its progress in a temporary table, and double no row.
func (t *Table) isSafeWithoutHistory(ctx context.Context) bool {
	if p, ok := t.db.conn.(*postgres); !ok || p.isPooled || t.spec.Stats == nil || t.spec.ProgressSchema != "" {
		return false
	} else if t.spec.MayRepeat || t.spec.IsRefresh || len(t.spec.Key) > 0 {
		return true
	}
	hasRows, err := t.hasRows(ctx, "1 = 1")
	return err == nil && !hasRows && !t.resolved.hasRowSecurity
}

func (t *Table) explainNoHistory(needed progressTable) error {
	if t.spec.ProgressSchema != "" {
		return failf("the progress schema %q does not exist, or this user may not write there; %s", t.spec.ProgressSchema, needed.describeGrant())
	} else if t.spec.Stats != nil {
		return failf("there is nowhere to record which rows are in the table %q; %s; or load without a record, by --key or --again", t.getDisplayName(), needed.describeGrant())
	}
	return failf("there is nowhere to record which rows are in the table %q; %s", t.getDisplayName(), needed.describeGrant())
}

// describeGrant says how this user can be allowed to use the checkpoint table.
func (p progressTable) describeGrant() string {
	d, grant := p.db.address.Dialect, "SELECT, INSERT, UPDATE, DELETE ON "+p.name
	if !p.exists && d == schema.MySQL {
		grant = "CREATE, " + grant
	} else if !p.exists {
		grant = "USAGE, CREATE ON SCHEMA " + d.Quote(p.spec.Schema)
	}
	return fmt.Sprintf("run GRANT %s TO %s, or name another schema with --progress-schema (progress_schema in a pipeline)",
		grant, cmp.Or(p.db.address.url.User.Username(), "the user"))
}

// hasTemporaryProgress reports whether the checkpoint table ends with the connection.
func (db *DB) hasTemporaryProgress() bool { return db.progressTables[0].spec.Schema == temporarySchema }
