package sqldb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/format/schema"
)

// step is a planned Change. apply is nil if the table stays as it is.
type step struct {
	Change
	apply func(context.Context) error
}

// planSteps compares l with Spec.Columns and requiredColumns. It only reads.
func (t *Table) planSteps(ctx context.Context, l *layout, requiredColumns []schema.Column) (steps []step, err error) {
	if t.spec.Fixed {
		return nil, nil
	}
	declared, untyped, err := t.fitDeclaredColumns(ctx, l)
	if err != nil {
		return nil, err
	}
	requiredColumns = schema.Union(declared, requiredColumns)
	if len(requiredColumns) > 0 && t.spec.Audit {
		requiredColumns = withAudit(requiredColumns)
	}
	if len(l.columns) == 0 {
		return t.planTable(requiredColumns)
	}
	d := t.db.address.Dialect
	freeColumnCount := maxColumns(d) - len(l.columns)
	isFilled := map[int]bool{}
	for _, required := range requiredColumns {
		// Two declared columns, such as "a b" and "a-b", never share one.
		i := l.find(required.Name)
		if i >= 0 && !strings.EqualFold(l.columns[i].name, required.Name) && (isFilled[i] || named(requiredColumns, l.columns[i].name)) {
			i = -1
		}
		isFilled[i] = true
		switch {
		case i < 0 && t.ignores(required.Name):
			steps = append(steps, step{Change: Change{Kind: IgnoredColumn, Column: required.Name}})
		case i < 0 && freeColumnCount > 0:
			freeColumnCount--
			typeName := d.TypeName(required.Type)
			if l.isStrict {
				typeName = cmp.Or(sqliteStrictTypes[typeName], typeName)
			}
			sql := "ALTER TABLE " + t.name + " ADD COLUMN " + d.Quote(required.Name) + " " + typeName
			steps = append(steps, t.planStatement(Change{Kind: AddColumn, Column: required.Name, NewType: typeName, SQL: sql}))
		case untyped[i]:
			steps = append(steps, t.planRetype(&l.columns[i], d.TypeName(required.Type)))
		case i >= 0 && l.isManaged && !l.columns[i].takes(required.Type):
			typeName, err := t.selectWiderType(ctx, l, i, required.Type)
			if err != nil {
				return nil, err
			} else if typeName != "" {
				steps = append(steps, t.planRetype(&l.columns[i], typeName))
			}
		}
	}
	for i, c := range l.columns {
		if len(declared) > 0 && !isFilled[i] && !c.hasDefault {
			steps = append(steps, step{Change: Change{Kind: MissingColumn, Column: c.name}})
		}
	}
	addRenameHints(steps)
	if len(t.spec.Key) > 0 && len(l.key) == len(t.spec.Key) && !l.unique && (l.isManaged || d != schema.Postgres) {
		steps = append(steps, t.planKey(l)...)
	}
	return steps, t.checkDrift(steps)
}

// ignores reports whether a field is left out if an existing table has no column called name.
func (t *Table) ignores(name string) bool {
	return t.spec.OnDrift == DriftIgnore && !t.isAuditColumn(name)
}

func (t *Table) isAuditColumn(name string) bool {
	return t.spec.Audit && slices.Contains(schema.AuditNames(), name)
}

// checkDrift applies DriftFail.
func (t *Table) checkDrift(steps []step) error {
	var drift []string
	for _, s := range steps {
		if t.spec.OnDrift == DriftFail && (s.Kind == AddColumn && !t.isAuditColumn(s.Column) || s.Kind == MissingColumn) {
			drift = append(drift, s.String())
		}
	}
	if len(drift) == 0 {
		return nil
	}
	return failf("the columns differ from those of the table %q, and the drift policy is fail, not add or ignore: %s", t.getDisplayName(), strings.Join(drift, "; "))
}

// addRenameHints pairs a new column with the missing one of a similar name, or with the only one.
func addRenameHints(steps []step) {
	var added []*step
	var missing []string
	for i := range steps {
		switch s := &steps[i]; {
		case s.Kind == MissingColumn:
			missing = append(missing, s.Column)
		case (s.Kind == AddColumn || s.Kind == IgnoredColumn) && !slices.Contains(schema.AuditNames(), s.Column):
			added = append(added, s)
		}
	}
	for _, s := range added {
		oldName, isFound := diag.Closest(s.Column, missing)
		if len(added) == 1 && len(missing) == 1 {
			oldName, isFound = missing[0], true
		}
		if isFound {
			s.Hint = fmt.Sprintf("if it is %q renamed, give --rename %s=%s", oldName, s.Column, oldName)
		}
	}
}

// fitDeclaredColumns returns Spec.Columns. Where only text would hold both a column's values and
// the source's, it gives the type of the source's values that fit. untyped has the indexes in l
// of the columns that hold only nulls, and take the declared type instead.
func (t *Table) fitDeclaredColumns(ctx context.Context, l *layout) (columns []schema.Column, untyped map[int]bool, err error) {
	columns, untyped = slices.Clone(t.spec.Columns), map[int]bool{}
	for i := range t.spec.Stats {
		declared, index := &columns[i], l.find(columns[i].Name)
		if index < 0 || declared.Kind == schema.Null {
			continue
		}
		c, stats := &l.columns[index], t.spec.Stats[i].WithoutMarkers()
		isText := c.kind() == schema.Text
		if c.kind() == schema.Null || isText == (c.widened(declared.Type).Kind == schema.Text) && isText == (declared.Kind == schema.Text) {
			continue
		}
		if l.isManaged && stats.Values() > 0 && (!isText || strings.EqualFold(c.declared, "text")) {
			if untyped[index], err = t.isUntyped(ctx, c); err != nil {
				return nil, nil, err
			}
		}
		if untyped[index] || isText {
			continue
		}
		if err := t.checkValuesFit(c, declared.Kind, &stats); err != nil {
			return nil, nil, err
		}
		switch declared.Type = (schema.Type{}); {
		case c.kind().IsNumber() && stats.Counts[schema.Decimal] > 0:
			declared.Type = stats.Numbers
			declared.Kind = schema.Decimal
		case c.kind().IsTime():
			declared.Type = stats.As(stats.Times.Kind)
		}
	}
	return columns, untyped, nil
}

// isUntyped reports whether c holds only nulls. A table that was emptied keeps its types.
func (t *Table) isUntyped(ctx context.Context, c *column) (bool, error) {
	if hasValues, err := t.hasRows(ctx, t.db.address.Dialect.Quote(c.name)+" IS NOT NULL"); hasValues || err != nil {
		return false, err
	}
	if hasNulls, err := t.hasRows(ctx, "1 = 1"); hasNulls || err != nil {
		return hasNulls, err
	}
	_, isFound, err := t.db.read(ctx, t.entryID(entryUntyped, c.name))
	return isFound, err
}

func (t *Table) hasRows(ctx context.Context, condition string) (bool, error) {
	rows, err := t.db.conn.query(ctx, "SELECT 1 FROM "+t.name+" WHERE "+condition+" LIMIT 1")
	return len(rows) > 0, err
}

const misfitHint = "correct the source, name the texts that mean null with --null, change the column's type, or choose another --table"

// checkValuesFit stops a load if stats show that c would reject most rows. What they
// cannot show is left to checkTypeErrors.
func (t *Table) checkValuesFit(c *column, declared schema.Kind, stats *schema.Stats) error {
	var fitCount int64
	switch kind := c.kind(); {
	case kind.IsTime() && declared == schema.Text && stats.HasAmbiguousDates():
		return failf("the column %q holds dates, and the source's do not show whether the day or the month comes first; give their --date-format", c.name)
	case kind == schema.Boolean, declared == schema.Text && !t.spec.HasOnlyCells:
		return nil // Text such as "no", or the JSON string "2", may fit.
	case kind.IsNumber() && declared.IsNumber(), kind.IsTime() && declared.IsTime():
		return nil
	case declared != schema.Text:
	case kind.IsNumber():
		fitCount = stats.Counts[schema.Integer] + stats.Counts[schema.Decimal]
	default:
		fitCount = stats.Counts[schema.Date] + stats.Counts[schema.Timestamp] + stats.DigitDates + stats.Spelled.Count()
	}
	if c.storage == asDecimal {
		fitCount += stats.LongIntegers
	}
	if c.allowsNonFinite {
		fitCount += stats.NonFinite
	}
	if misfitCount := stats.Values() - fitCount; 2*misfitCount > t.sourceRowCount {
		return failf("most rows do not fit the table %q: %d of %d have a value that the column %q, which is %s, cannot hold; %s",
			t.getDisplayName(), misfitCount, t.sourceRowCount, c.name, c.declared, misfitHint)
	}
	return nil
}

// checkTypeErrors stops a load once most of the source's rows have had a type error.
func (c *commit) checkTypeErrors(t *Table) error {
	errorCount, reason := t.typeErrorCount, ""
	for _, b := range c.batches {
		if b.table == t && len(b.typeErrors) > 0 {
			errorCount += int64(len(b.typeErrors))
			reason = b.typeErrors[0].Reason
		}
	}
	if t.sourceRowCount == 0 || reason == "" || 2*errorCount <= t.sourceRowCount {
		return nil
	}
	return failf("most rows do not fit the table %q; in one of them, %s; %s", t.getDisplayName(), reason, misfitHint)
}

// selectWiderType returns the name of a type that holds the values of the column at index
// and those of required. It is empty if that would be text, and the column is not.
func (t *Table) selectWiderType(ctx context.Context, l *layout, index int, required schema.Type) (string, error) {
	d, c := t.db.address.Dialect, &l.columns[index]
	typeName := c.getWiderTypeName(d, required)
	if c.storage == asInt && required.Scale > 0 && slices.Contains(l.key, index) {
		return "", nil // As numbers, keys such as 250.1 and 250.10 would merge.
	}
	if d == schema.MySQL && c.storage == asText && slices.Contains(l.key, index) {
		return "", nil // An index holds no longer text.
	}
	if typeName == "REAL" {
		if hasLongIntegers, err := t.hasRows(ctx, d.Quote(c.name)+" NOT BETWEEN -1e15 AND 1e15"); hasLongIntegers || err != nil {
			return sqliteNumeric, err
		}
	}
	return typeName, nil
}
