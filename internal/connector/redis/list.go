package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	redigo "github.com/gomodule/redigo/redis"
)

// MaxBatch is the most entries that a script can move in one call.
const MaxBatch = 4000

const reclaimEvery = 5 * time.Second

// Both scripts take the keys of the list, the register and a batch. A full Redis
// lets a script add data only after its first write, so they start with an LREM
// that removes nothing: a reader must be able to empty a full server.
const (
	takeScript = `
local held = redis.call('LRANGE', KEYS[3], 0, -1)
if #held > 0 then return held end
local entries = redis.call('LRANGE', KEYS[1], 0, ARGV[1] - 1)
if #entries == 0 then return entries end
redis.call('LREM', KEYS[2], 0, KEYS[3])
redis.call('RPUSH', KEYS[2], KEYS[3])
redis.call('RPUSH', KEYS[3], unpack(entries))
redis.call('LTRIM', KEYS[1], #entries, -1)
return entries`
	returnScript = `
local held = redis.call('LRANGE', KEYS[3], 0, -1)
redis.call('LREM', KEYS[2], 0, '')
for i = #held, 1, -1 do redis.call('LPUSH', KEYS[1], held[i]) end
redis.call('DEL', KEYS[3])
redis.call('LREM', KEYS[2], 0, KEYS[3])
return #held`
)

// List takes entries from the head of a list that other readers may share.
//
// A batch is moved to a list of its own, KEY:datastash1:READER:N, and that name
// is added to the register KEY:datastash1. Both go once the batch is delivered.
// A reader subscribes to the channel KEY:datastash1:READER for as long as it
// lives, and any other puts the batches of one that is gone back at the head.
type List struct {
	server                *Server
	key, register, reader string
	take, giveBack        *redigo.Script

	conn, presence redigo.Conn
	reclaimed      time.Time
	taken          int

	mu        sync.Mutex
	delivered []string
}

// NewList prepares to read the list at key.
func NewList(server *Server, key string) *List {
	register := key + ":datastash1"
	return &List{
		server: server, key: key, register: register, reader: register + ":" + rand.Text(),
		take: redigo.NewScript(3, takeScript), giveBack: redigo.NewScript(3, returnScript),
	}
}

// Take returns up to count entries, and a function to call once they are
// delivered. After an error it may be called again, and gets the same batch.
func (l *List) Take(ctx context.Context, count int) (entries [][]byte, delivered func(), err error) {
	if err = l.Settle(ctx); err != nil {
		return nil, nil, err
	}
	if time.Since(l.reclaimed) > reclaimEvery {
		if err := l.reclaim(); err != nil {
			return nil, nil, l.failed(err)
		}
	}
	batch := fmt.Sprintf("%s:%d", l.reader, l.taken)
	if entries, err = redigo.ByteSlices(l.take.Do(l.conn, l.key, l.register, batch, count)); err != nil || len(entries) == 0 {
		return nil, nil, l.failed(err)
	}
	l.taken++
	return entries, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.delivered = append(l.delivered, batch)
	}, nil
}

// Settle removes the batches that are delivered.
func (l *List) Settle(ctx context.Context) error {
	if l.conn == nil {
		if err := l.connect(ctx); err != nil {
			return l.failed(err)
		}
	}
	l.mu.Lock()
	batches := slices.Clone(l.delivered)
	l.mu.Unlock()
	if len(batches) == 0 {
		return nil
	}
	_ = l.conn.Send("DEL", redigo.Args{}.AddFlat(batches)...) // Do reports a failure of any Send
	for _, batch := range batches {
		_ = l.conn.Send("LREM", l.register, 1, batch)
	}
	if _, err := l.conn.Do("LLEN", l.register); err != nil {
		return l.failed(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delivered = slices.Delete(l.delivered, 0, len(batches))
	return nil
}

func (l *List) connect(ctx context.Context) (err error) {
	if l.presence, err = l.server.Dial(ctx); err != nil {
		return err
	}
	if _, err = l.presence.Do("SUBSCRIBE", l.reader); err != nil {
		return err
	}
	l.conn, err = l.server.Dial(ctx)
	return err
}

// reclaim puts back the batches of readers that are gone, the latest first.
func (l *List) reclaim() error {
	batches, err := redigo.Strings(l.conn.Do("LRANGE", l.register, 0, -1))
	if err != nil {
		return err
	}
	readerOf := func(batch string) string { return batch[:max(strings.LastIndexByte(batch, ':'), 0)] }
	readers := redigo.Args{"NUMSUB", l.reader}
	for _, batch := range batches {
		readers = append(readers, readerOf(batch))
	}
	alive, err := redigo.IntMap(l.conn.Do("PUBSUB", readers...))
	if err != nil {
		return err
	} else if alive[l.reader] == 0 {
		return errors.New("the server closed a connection")
	}
	for _, batch := range slices.Backward(batches) {
		if alive[readerOf(batch)] == 0 && strings.HasPrefix(batch, l.register+":") {
			if _, err := l.giveBack.Do(l.conn, l.key, l.register, batch); err != nil {
				return err
			}
		}
	}
	l.reclaimed = time.Now()
	return nil
}

func (l *List) failed(err error) error {
	if err != nil {
		l.Close()
	}
	return l.server.Judge(err)
}

// Close ends the connections. Batches that were not settled go to the next reader.
func (l *List) Close() {
	for _, conn := range []redigo.Conn{l.conn, l.presence} {
		if conn != nil {
			conn.Close()
		}
	}
	l.conn, l.presence = nil, nil
}
