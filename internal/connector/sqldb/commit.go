package sqldb

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"datastash/internal/format/schema"
)

// Commit writes batches, of any tables of this database, in order and in one
// transaction. When it returns nil, each row is stored or among its batch's
// Rejections. A broken connection is replaced, and no row is written twice.
func (db *DB) Commit(ctx context.Context, batches ...*Batch) error {
	return db.commit(ctx, batches, false, func() error { return nil })
}

// commit calls last when the rejections are known, just before COMMIT.
func (db *DB) commit(ctx context.Context, batches []*Batch, lazy bool, last func() error) error {
	c := &commit{db: db, batches: batches, lazy: lazy, last: last}
	for _, b := range batches {
		b.Encode()
		b.withdrawn = false
		if !slices.Contains(c.tables, b.table) {
			c.tables = append(c.tables, b.table)
		}
		if b.checkpoint != nil && !slices.Contains(c.checkpoints, b.checkpoint) {
			c.checkpoints = append(c.checkpoints, b.checkpoint)
		}
		c.usesCheckpointTable = c.usesCheckpointTable || !b.table.spec.Fixed || b.IdempotencyKey != "" || b.checkpoint != nil
	}
	if len(batches) == 0 {
		return nil
	}
	return db.do(ctx, func() error {
		err := c.run(ctx)
		if db.address.LockTimeout > 0 && !c.inDoubt && isLockTimeout(err) {
			return &usageError{ErrLocked}
		}
		return err
	})
}

// ErrLocked means that Address.LockTimeout has passed, and nothing was written.
var ErrLocked = errors.New("another session has locked the table")

func isLockTimeout(err error) bool {
	server, ok := errors.AsType[serverError](err)
	return ok && server.Code == "55P03" || errors.Is(err, errMySQLLockTimeout)
}

// commit is one call of Commit, through all its tries.
type commit struct {
	db          *DB
	batches     []*Batch
	tables      []*Table
	checkpoints []*sourceCheckpoint
	last        func() error
	// usesCheckpointTable is false if nothing needs that table, which a user who may only
	// insert could not create.
	usesCheckpointTable bool
	// useSavepoints is set once a row has been refused by the server. Savepoints then
	// find out which.
	useSavepoints bool
	// rollbacks is set once a row has rolled back the transaction, as an SQLite trigger can.
	rollbacks *rollbackSearch
	// insertedCounts has the rows that upserts have inserted in this transaction.
	insertedCounts map[*Table]int64
	// inDoubt is set while COMMIT has been sent and not answered.
	inDoubt bool
	// lazy lets SQLite commit without waiting for the disk.
	lazy bool
}

// errRestartTransaction asks for the transaction to be rolled back and started anew.
var errRestartTransaction = errors.New("the table keeps changing")

func (c *commit) run(ctx context.Context) error {
	if c.inDoubt {
		if done, err := c.resolveInDoubtCommit(ctx); done || err != nil {
			return err
		}
	}
	for restartCount := 0; restartCount < 100+len(c.batches)+c.rollbacks.countRows(); restartCount++ {
		if err := c.prepare(ctx); err != nil {
			return err
		}
		if err := c.transact(ctx, c.load); err != errRestartTransaction {
			return err
		}
		if err := execAll(ctx, c.db.conn, "ROLLBACK"); err != nil {
			return err
		}
	}
	return &usageError{errRestartTransaction}
}

// resolveInDoubtCommit reports whether a COMMIT whose response was lost took effect.
func (c *commit) resolveInDoubtCommit(ctx context.Context) (bool, error) {
	if !c.usesCheckpointTable {
		return false, failf("the connection broke during a commit, so the last rows may or may not be in the table")
	}
	e, _, err := c.db.read(ctx, c.db.writerID())
	if err != nil {
		return false, err
	}
	if c.inDoubt = false; e.serial <= c.db.commits {
		return false, nil
	}
	c.committed()
	return true, nil
}

// prepare does what cannot be part of the transaction, since MySQL commits
// before any DDL.
func (c *commit) prepare(ctx context.Context) error {
	for _, t := range c.tables {
		if err := c.migrateSchema(ctx, t); err != nil {
			return err
		}
		if err := c.checkTypeErrors(t); err != nil {
			return err
		}
	}
	if c.usesCheckpointTable {
		if err := c.db.prepareCheckpointTable(ctx); err != nil {
			return err
		}
	}
	for _, k := range c.checkpoints {
		if !k.loaded {
			if err := k.load(ctx); err != nil {
				return err
			}
		}
	}
	if c.counted() && c.db.commits == 0 {
		// The entry must be there first, so that resolveInDoubtCommit waits on its lock.
		if _, err := c.db.insert(ctx, entry{id: c.db.writerID(), kind: entryWriter, serial: 1}); err != nil {
			return err
		}
		c.db.commits = 1
	}
	return nil
}

// counted reports whether the commit is counted in the writer's entry, for
// resolveInDoubtCommit.
func (c *commit) counted() bool {
	return c.usesCheckpointTable && c.db.address.Dialect != schema.SQLite
}

// migrateSchema alters t until its batches have no requiredColumns left, or the
// layout stops changing.
func (c *commit) migrateSchema(ctx context.Context, t *Table) error {
	if t.layout.Load() == nil {
		if err := t.evolve(ctx, nil, nil); err != nil {
			return err
		}
	}
	for final := false; ; {
		l := t.layout.Load()
		var requiredColumns []schema.Column
		var newFields []field
		for _, b := range c.batches {
			if b.table != t {
				continue
			}
			if b.layout != l || final && len(b.requiredColumns) > 0 {
				b.encode(l, final)
			}
			if len(b.requiredColumns) > 0 {
				requiredColumns = schema.Union(requiredColumns, b.requiredColumns)
				for i, f := range b.fields {
					if b.fresh[int32(i)] != nil && !f.apart && f.declaredKind == schema.Null {
						newFields = append(newFields, f)
					}
				}
			}
		}
		if len(requiredColumns) == 0 {
			return nil
		}
		if err := t.evolve(ctx, requiredColumns, newFields); err != nil {
			return err
		}
		final = t.layout.Load() == l
	}
}

func (c *commit) transact(ctx context.Context, load func(context.Context) error) error {
	c.insertedCounts = map[*Table]int64{}
	for _, step := range []func(context.Context) error{c.begin, c.claim, load, c.withdraw, c.record} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := c.last(); err != nil {
		return &usageError{err}
	}
	c.inDoubt = c.db.address.Dialect != schema.SQLite
	if err := execAll(ctx, c.db.conn, "COMMIT"); err != nil {
		return err
	}
	c.committed()
	return nil
}

// begin makes sure that the tables are as the rows were encoded for.
func (c *commit) begin(ctx context.Context) error {
	there := slices.DeleteFunc(slices.Clone(c.tables), func(t *Table) bool { return len(t.layout.Load().columns) == 0 })
	if err := c.db.conn.begin(ctx, there, c.lazy); err == errRestartTransaction {
		return c.invalidateSchemaCache(there...)
	} else if err != nil {
		return err
	}
	for _, t := range there {
		columns, err := c.db.conn.describe(ctx, t)
		if err != nil {
			return err
		}
		if !slices.Equal(columns, t.layout.Load().columns) {
			return c.invalidateSchemaCache(t)
		}
	}
	return nil
}

func (c *commit) invalidateSchemaCache(tables ...*Table) error {
	for _, t := range tables {
		t.layout.Store(nil)
	}
	return errRestartTransaction
}

// claim takes the batches' idempotency keys.
func (c *commit) claim(ctx context.Context) error {
	for _, b := range c.batches {
		if b.IdempotencyKey == "" || b.withdrawn {
			continue
		}
		e := b.table.entry(entryIdempotencyKey, b.IdempotencyKey)
		e.state = b.Digest
		fresh, err := c.db.insert(ctx, e)
		if err == nil && !fresh {
			e, _, err = c.db.read(ctx, e.id)
		}
		if err != nil {
			return err
		}
		b.Repeated, b.Altered = !fresh, e.state != "" && e.state != b.Digest
	}
	return nil
}

// withdraw starts again without the Atomic batches that have rejections. Of those
// that only the server refused it takes the first, since the others may have
// clashed with its rows.
func (c *commit) withdraw(context.Context) (err error) {
	for _, b := range c.batches {
		if b.Atomic && !b.withdrawn && len(b.Rejections) > 0 && (err == nil || len(b.typeErrors) > 0) {
			b.withdrawn, err = true, errRestartTransaction
		}
	}
	return err
}

// record stores progress. It comes last, so that a writer which freezes while
// it sends rows holds no lock that its successor needs.
func (c *commit) record(ctx context.Context) error {
	for _, k := range c.checkpoints {
		k.start()
	}
	for _, b := range c.batches {
		slices.SortFunc(b.Rejections, func(a, b Rejection) int { return cmp.Compare(a.Row, b.Row) })
		if b.checkpoint != nil {
			b.checkpoint.add(b)
		}
	}
	for _, k := range c.checkpoints {
		switch stored, err := k.store(ctx); {
		case err != nil:
			return err
		case !stored && k.isOwner:
			return k.lost(ctx)
		case !stored:
			k.loaded = false
			return errRestartTransaction
		}
	}
	if !c.counted() {
		return nil
	}
	e := entry{id: c.db.writerID(), kind: entryWriter, serial: c.db.commits}
	stored, err := c.db.advance(ctx, e)
	if err == nil && !stored { // It has expired.
		c.db.commits = 0
		return errRestartTransaction
	}
	return err
}

// lost says why the entry's serial differs from the one that k last stored.
func (k *sourceCheckpoint) lost(ctx context.Context) error {
	if _, found, err := k.table.db.read(ctx, k.table.entryID(entrySource, k.source)); err != nil {
		return err
	} else if !found {
		return failf("the table %q was dropped while %s was being written to it", k.table.getDisplayName(), k.name)
	}
	return &usageError{ErrSuperseded}
}

func (c *commit) committed() {
	if c.inDoubt = false; c.counted() {
		c.db.commits++
	}
	for _, k := range c.checkpoints {
		k.committed()
	}
	for _, b := range c.batches {
		b.table.typeErrorCount += int64(len(b.typeErrors))
		if b.withdrawn {
			continue
		} else if len(b.table.spec.Key) == 0 {
			b.table.insertedCount.Add(int64(b.written))
		} else {
			b.table.replacedCount.Add(int64(b.written))
		}
	}
	for t, insertedCount := range c.insertedCounts {
		t.insertedCount.Add(insertedCount)
		t.replacedCount.Add(-insertedCount)
	}
}
