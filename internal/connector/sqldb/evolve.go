package sqldb

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/format/schema"
)

// evolve reads the layout, and adds or widens the columns of the Spec and
// requiredColumns where that is allowed. newFields are the fields without a column.
func (t *Table) evolve(ctx context.Context, requiredColumns []schema.Column, newFields []field) error {
	if err := t.checkName(); err != nil {
		return err
	}
	if !t.spec.Fixed {
		if err := t.resolve(ctx); err != nil {
			return err
		}
		if err := t.db.prepareCheckpointTable(ctx); err != nil {
			return err
		}
	}
	var l *layout
	var steps []step
	plan := func() (err error) {
		if l, err = t.readLayout(ctx); err == nil {
			steps, err = t.planSteps(ctx, l, requiredColumns)
		}
		return err
	}
	err := plan()
	if err == nil && slices.ContainsFunc(steps, func(s step) bool { return s.apply != nil }) {
		err = t.db.conn.withSchemaLock(ctx, func() error {
			// Another writer may have made the same changes meanwhile.
			if err := plan(); err != nil {
				return err
			}
			if steps, err = applySteps(ctx, steps); err != nil {
				return err
			}
			if err := t.keepMarks(ctx, l, newFields); err != nil {
				return err
			}
			l, err = t.readLayout(ctx)
			return err
		})
	}
	if err == nil && !t.spec.Fixed && len(l.columns) > 0 {
		err = t.markResolved(ctx)
	}
	if err != nil {
		return err
	}
	for _, s := range steps {
		t.report(s.Change)
	}
	if old := t.layout.Load(); old == nil || old.isManaged != l.isManaged || old.tableInfo != l.tableInfo || old.unique != l.unique || !slices.Equal(old.columns, l.columns) {
		if err := t.check(l); err != nil {
			return err
		}
		t.layout.Store(l)
	}
	return nil
}

// errTypeKept means that a column's type cannot change, as when a view depends on
// it. The rows that do not fit are then rejected.
var errTypeKept = errors.New("the column keeps its type")

// applySteps returns the steps that took effect.
func applySteps(ctx context.Context, steps []step) (applied []step, err error) {
	for _, s := range steps {
		if err = nil; s.apply != nil {
			err = s.apply(ctx)
		}
		if err == nil {
			applied = append(applied, s)
		} else if err != errTypeKept {
			return nil, err
		}
	}
	return applied, nil
}

// keepMarks notes in the checkpoint table which fields the columns that l lacked were made
// for. Of several, a field without marks comes first.
func (t *Table) keepMarks(ctx context.Context, l *layout, newFields []field) error {
	made := map[string]string{}
	for _, f := range newFields {
		if _, taken := made[f.name]; l.find(f.name) < 0 && (!taken || f.marks() == "") {
			made[f.name] = f.marks()
		}
	}
	if len(made) == 0 {
		return nil
	}
	maps.Copy(l.marks, made)
	state, _ := json.Marshal(l.marks) // strings cannot fail
	_, err := t.db.execCheckpoint(ctx, "UPDATE "+checkpointTable+" SET state = ? WHERE id = ?", string(state), t.entryID(entryTable, ""))
	return err
}

func (t *Table) checkName() error {
	name := t.spec.Name
	if name == "" || strings.ContainsRune(name, 0) || len(name) > schema.MaxName && t.db.address.Dialect != schema.SQLite {
		return failf("%q cannot be a table's name, which has 1 to %d bytes", name, schema.MaxName)
	}
	if strings.EqualFold(name, checkpointTable) {
		return failf("the table %s is where progress is kept; choose another name", checkpointTable)
	}
	return nil
}

// readLayout returns the table's layout, which has no columns if it is not there.
func (t *Table) readLayout(ctx context.Context) (*layout, error) {
	columns, err := t.db.conn.describe(ctx, t)
	l := newLayout(columns)
	if err != nil || len(columns) == 0 {
		return l, err
	}
	if l.tableInfo, err = t.db.conn.describeTable(ctx, t); err != nil {
		return l, err
	}
	hasHistory := !t.spec.Fixed
	if hasHistory && t.db.address.reading {
		hasHistory, err = t.hasCheckpointTable(ctx)
	}
	if hasHistory {
		var e entry
		if e, l.isManaged, err = t.db.read(ctx, t.entryID(entryTable, "")); err == nil && e.state != "" {
			err = json.Unmarshal([]byte(e.state), &l.marks)
		}
	}
	if err != nil || len(t.spec.Key) == 0 {
		return l, err
	}
	for _, name := range t.spec.Key {
		if i := l.find(t.columnName(name)); i >= 0 {
			l.key = append(l.key, i)
		}
	}
	indexes, err := t.db.conn.uniqueKeys(ctx, t)
	key := slices.Sorted(slices.Values(l.names(l.key)))
	for _, index := range indexes {
		slices.Sort(index)
		same := slices.Equal(index, key)
		l.unique, l.otherUnique = l.unique || same, l.otherUnique || !same
	}
	return l, err
}

// columnName returns the name of a declared field's column, or else the name itself.
func (t *Table) columnName(field string) string {
	if i, ok := t.declaredIndexes[field]; ok {
		return t.spec.Columns[i].Name
	}
	return field
}

// check says why no row could be written to the table.
func (t *Table) check(l *layout) error {
	if len(l.columns) == 0 {
		if t.spec.Fixed {
			return failf("there is no table %q", t.getDisplayName())
		}
		return nil
	}
	for _, c := range t.spec.Columns {
		if l.find(c.Name) < 0 && !t.ignores(c.Name) {
			return t.noColumn(c.Name, l.allNames())
		}
	}
	for _, name := range t.spec.Key {
		if l.find(t.columnName(name)) < 0 {
			return t.noColumn(name, l.allNames())
		}
	}
	if len(l.key) > 0 && !l.unique && t.db.address.Dialect != schema.Postgres {
		return failf("the table %q needs a unique index on its key, %s", t.getDisplayName(), strings.Join(t.spec.Key, ", "))
	}
	return nil
}

func (t *Table) noColumn(name string, names []string) error {
	if near, ok := diag.Closest(name, names); ok {
		return failf("the table %q has no column %q; did you mean %q?", t.getDisplayName(), name, near)
	}
	return failf("the table %q has no column %q", t.getDisplayName(), name)
}

func named(columns []schema.Column, name string) bool {
	return slices.ContainsFunc(columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
}

// withAudit puts the audit columns last, with their own types.
func withAudit(columns []schema.Column) []schema.Column {
	audit := schema.AuditColumns()
	return append(slices.DeleteFunc(columns, func(c schema.Column) bool { return named(audit, c.Name) }), audit...)
}

func maxColumns(d schema.Dialect) int {
	return map[schema.Dialect]int{schema.Postgres: 1600, schema.MySQL: 1017, schema.SQLite: 2000}[d]
}

// planStatement returns the step that executes change.SQL.
func (t *Table) planStatement(change Change) step {
	change.SQL = t.db.conn.adapt(change.SQL)
	return step{change, func(ctx context.Context) error { return execAll(ctx, t.db.conn, change.SQL) }}
}

func (t *Table) planRetype(c *column, typeName string) step {
	change := Change{Kind: RetypeColumn, Column: c.name, OldType: strings.ToUpper(c.declared), NewType: typeName}
	switch d := t.db.address.Dialect; d {
	case schema.Postgres:
		value := d.Quote(c.name) + "::text::" + typeName
		if typeName == "TIMESTAMPTZ" {
			value = d.Quote(c.name) + "::text::timestamp AT TIME ZONE 'UTC'"
		}
		change.SQL = "ALTER TABLE " + t.name + " ALTER COLUMN " + d.Quote(c.name) + " TYPE " + typeName + " USING " + value
	case schema.MySQL:
		change.SQL = t.db.conn.adapt("ALTER TABLE " + t.name + " MODIFY " + d.Quote(c.name) + " " + typeName)
	}
	return step{change, func(ctx context.Context) error { return t.db.conn.retype(ctx, t, change) }}
}

// planTable returns the step that creates the table, if there are columns.
func (t *Table) planTable(columns []schema.Column) ([]step, error) {
	d := t.db.address.Dialect
	if len(columns) == 0 {
		return nil, nil
	} else if len(t.spec.Columns) > maxColumns(d) {
		return nil, failf("a table there holds at most %d columns, and the source has %d", maxColumns(d), len(t.spec.Columns))
	}
	columns = columns[:min(len(columns), maxColumns(d))]
	planned := make([]column, len(columns))
	entries := []entry{t.entry(entryTable, "")}
	for i, c := range columns {
		if planned[i].name = c.Name; c.Kind == schema.Null {
			entries = append(entries, t.entry(entryUntyped, c.Name))
		}
	}
	l := newLayout(planned)
	var key []string
	for _, name := range t.spec.Key {
		i := l.find(t.columnName(name))
		if i < 0 {
			return nil, t.noColumn(name, l.allNames())
		}
		key = append(key, columns[i].Name)
	}
	definition := strings.TrimPrefix(d.CreateTable("", columns, key...), "CREATE TABLE "+d.Quote(""))
	create := t.planStatement(Change{Kind: CreateTable, SQL: "CREATE TABLE " + t.name + strings.TrimSuffix(definition, ";\n")})
	return []step{{create.Change, func(ctx context.Context) error {
		// What the checkpoint table says of this name was about a table that has been dropped.
		if _, err := t.db.execCheckpoint(ctx, "DELETE FROM "+checkpointTable+" WHERE table_name = ?", t.label()); err != nil {
			return err
		}
		for _, e := range entries {
			if _, err := t.db.insert(ctx, e); err != nil {
				return err
			}
		}
		return create.apply(ctx)
	}}}, nil
}

// planKey returns the steps that give an existing table the unique index that an upsert needs.
func (t *Table) planKey(l *layout) (steps []step) {
	d := t.db.address.Dialect
	for _, i := range l.key {
		if d == schema.MySQL && l.isManaged && l.columns[i].storage == asText {
			steps = append(steps, t.planRetype(&l.columns[i], d.KeyTypeName(schema.Type{Kind: schema.Text}, len(l.key))))
		}
	}
	key := d.QuoteAll(l.names(l.key))
	sql := "CREATE UNIQUE INDEX " + d.Quote("datastash_key_"+t.entryID(entryTable, key)[:8]) + " ON " + t.name + " (" + key + ")"
	return append(steps, step{Change{Kind: AddKey, Column: key, SQL: sql}, func(ctx context.Context) error {
		switch err := execAll(ctx, t.db.conn, sql); {
		case err == nil || t.db.conn.classifyError(err) == errorTransient:
			return err
		case t.db.conn.classifyError(err) == errorRow:
			return failf("%s cannot be the key of the table %q, because some of its rows share one; remove those first: %w", key, t.getDisplayName(), err)
		default:
			return failf("the table %q needs a unique index on all of its key, %s, not on a prefix, and none could be added: %w", t.getDisplayName(), key, err)
		}
	}})
}
