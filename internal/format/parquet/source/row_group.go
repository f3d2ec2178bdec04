package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"datastash/event"
	"datastash/plugin"
)

const (
	chunkSize = 128 << 10
	// maxQueuedChunks is how far a row group is read ahead.
	maxQueuedChunks = 64
	maxOpenGroups   = 4
)

var chunkPool = sync.Pool{New: func() any { return new(make([]byte, 0, chunkSize+chunkSize/8)) }}

// groupReader turns one row group into chunks of lines.
type groupReader struct {
	file    *parquetFile
	cursors []cursor
	scratch []byte
	chunks  chan *[]byte
	// err and nanCount are set before chunks is closed.
	err      error
	nanCount int64
}

// writeGroups writes the rows of the row groups from the index first on, several of which are read at once.
// It calls onGroupEnd after each.
func (f *parquetFile) writeGroups(ctx context.Context, out *bufio.Writer, first int, onGroupEnd func(index int, size, nanCount int64)) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	readers := make([]*groupReader, min(runtime.GOMAXPROCS(0), maxOpenGroups))
	start := func(index int) {
		if index >= len(f.groups) {
			return
		}
		if readers[index%len(readers)] == nil {
			readers[index%len(readers)] = &groupReader{file: f, cursors: make([]cursor, len(f.leaves))}
		}
		g := readers[index%len(readers)]
		g.chunks = make(chan *[]byte, maxQueuedChunks)
		workers.Go(func() {
			defer close(g.chunks)
			g.err = catchPanic(func() error { return g.readGroup(ctx, index) })
		})
	}
	for i := range readers {
		start(first + i)
	}
	for index := first; index < len(f.groups); index++ {
		g := readers[index%len(readers)]
		var size int64
		for chunk := range g.chunks {
			if err := out.Flush(); err != nil { // so that chunk is not copied to the buffer
				return err
			}
			if _, err := out.Write(*chunk); err != nil {
				return err
			}
			size += int64(len(*chunk))
			chunkPool.Put(chunk)
		}
		if err := ctx.Err(); err != nil {
			return err
		} else if errors.Is(g.err, errRowTooLong) {
			return g.err
		} else if g.err != nil {
			return fmt.Errorf("row group %d of the Parquet file is corrupt (%w); get another copy of the file", index+1, g.err)
		}
		onGroupEnd(index, size, g.nanCount)
		start(index + len(readers))
	}
	return nil
}

var errRowTooLong = fmt.Errorf("a row is longer than %d MB, which is the limit", plugin.MaxRecord>>20)

func (g *groupReader) readGroup(ctx context.Context, index int) (err error) {
	for i := range g.cursors {
		c := &g.cursors[i]
		*c = cursor{leaf: g.file.leaves[i], pages: g.file.openPages(index, i), pageTexts: c.pageTexts, dictionaryTexts: c.dictionaryTexts}
		defer c.close()
	}
	for rowCount := g.file.groups[index].NumRows(); rowCount > 0 && len(g.file.columns) > 0; {
		chunk := chunkPool.Get().(*[]byte)
		data := (*chunk)[:0]
		for ; rowCount > 0 && len(data) < chunkSize; rowCount-- {
			if data, err = g.appendRow(data); err != nil {
				return err
			}
		}
		*chunk = data
		select {
		case g.chunks <- chunk:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	g.nanCount = 0
	for i := range g.cursors {
		c := &g.cursors[i]
		if hasMore, err := c.hasEntry(); err != nil {
			return err
		} else if hasMore {
			return fmt.Errorf("column %q has more values than rows", c.leaf.name)
		}
		g.nanCount += c.nanCount
	}
	return nil
}

func (g *groupReader) appendRow(dst []byte) (_ []byte, err error) {
	for _, column := range g.file.columns {
		c := &g.cursors[column.firstLeaf]
		if c.entryIndex == c.entryCount {
			if err := c.requireEntry(); err != nil {
				return dst, err
			}
		}
		switch {
		case column.isInJSON:
			if dst, err = g.appendNestedCell(dst, column); err != nil {
				return dst, err
			}
		case c.isDefined(column):
			dst = append(dst, c.takeText()...)
		default:
			c.entryIndex++
			dst = append(dst, nullCell...)
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst, nil
}

func (g *groupReader) appendNestedCell(dst []byte, column *node) (_ []byte, err error) {
	if g.scratch, err = g.appendField(g.scratch[:0], column); string(g.scratch) == "null" {
		return append(dst, nullCell...), err
	}
	return appendEscaped(dst, g.scratch), err
}

// appendField writes the JSON of n's value, which may be null or repeated.
func (g *groupReader) appendField(dst []byte, n *node) (_ []byte, err error) {
	first := &g.cursors[n.firstLeaf]
	if err := first.requireEntry(); err != nil {
		return dst, err
	}
	brackets := "[]"
	if n.isEntry {
		brackets = "{}"
	}
	switch isDefined := first.isDefined(n); {
	case !isDefined && n.isRepeated:
		return append(dst, brackets...), g.skipEntries(n)
	case !isDefined:
		return append(dst, "null"...), g.skipEntries(n)
	case !n.isRepeated:
		return g.appendValue(dst, n)
	}
	for separator := brackets[0]; len(dst) <= plugin.MaxRecord; separator = ',' {
		if dst, err = g.appendValue(append(dst, separator), n); err != nil {
			return dst, err
		}
		if hasMore, err := first.hasEntry(); !hasMore || first.repetitionLevels[first.entryIndex] < n.repetitionLevel {
			return append(dst, brackets[1]), err
		}
	}
	return dst, errRowTooLong
}

// skipEntries passes the one entry that each leaf has for a null or an empty list.
func (g *groupReader) skipEntries(n *node) error {
	for i := n.firstLeaf; i < n.endLeaf; i++ {
		if err := g.cursors[i].requireEntry(); err != nil {
			return err
		}
		g.cursors[i].entryIndex++
	}
	return nil
}

// appendValue writes the JSON of one value of n that is present.
func (g *groupReader) appendValue(dst []byte, n *node) (_ []byte, err error) {
	switch {
	case n.isLeaf():
		return append(dst, g.cursors[n.firstLeaf].takeText()...), nil
	case n.isWrapper:
		return g.appendField(dst, n.children[0])
	case n.isEntry:
		start := len(dst)
		if dst, err = g.appendField(dst, n.children[0]); err != nil {
			return dst, err
		}
		if dst[start] != '"' {
			key := string(dst[start:])
			dst = event.AppendJSONString(dst[:start], key)
		}
		return g.appendField(append(dst, ':'), n.children[1])
	}
	separator := byte('{')
	for _, child := range n.children {
		dst = append(event.AppendJSONString(append(dst, separator), child.name), ':')
		if dst, err = g.appendField(dst, child); err != nil {
			return dst, err
		}
		separator = ','
	}
	return append(dst, '}'), nil
}
