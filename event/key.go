package event

import (
	"runtime"
	"strings"
	"sync"
	"weak"
)

// Key is a field's name, interned so that comparing two is comparing two
// pointers. It never points into a batch.
type Key struct{ text *keyText }

type keyText struct {
	name  string
	json  string   // ,"name":
	short [32]byte // the start of json, so that most keys are written with one fixed-size copy
	bit   uint64   // differs between most keys
}

// interned holds keys weakly, because names can come from the data. Package
// unique does the same, but would copy a keyText at each use.
var interned = struct {
	sync.Mutex
	keys map[string]weak.Pointer[keyText]
}{keys: map[string]weak.Pointer[keyText]{}}

// KeyOf interns a name. Call it at load; per event, Batch.Key is quicker.
func KeyOf(name string) Key {
	interned.Lock()
	defer interned.Unlock()
	text := interned.keys[name].Value()
	if text == nil {
		text = &keyText{name: strings.Clone(name), json: string(append(AppendJSONString([]byte{','}, name), ':'))}
		text.bit = 1 << (len(interned.keys) % 64)
		copy(text.short[:], text.json)
		interned.keys[text.name] = weak.Make(text)
		runtime.AddCleanup(text, forgetKey, text.name)
	}
	return Key{text}
}

func forgetKey(name string) {
	interned.Lock()
	defer interned.Unlock()
	if interned.keys[name].Value() == nil {
		delete(interned.keys, name)
	}
}

// String returns the name.
func (k Key) String() string { return k.text.name }

// The names that Logstash gives a meaning.
var (
	MessageKey   = KeyOf("message")
	TimestampKey = KeyOf("@timestamp")
	VersionKey   = KeyOf("@version")
	MetadataKey  = KeyOf("@metadata")
	TagsKey      = KeyOf("tags")
)

// keyCache speeds up KeyOf for one worker.
type keyCache struct {
	known map[string]Key
	// follows guesses the next key from a hash of the last, because events
	// mostly repeat the shape of the one before.
	follows [256]Key
	last    uint8
}

func (c *keyCache) get(name string) Key {
	guess := &c.follows[c.last]
	c.last = uint8(len(name))
	if name != "" {
		c.last += name[0]*31 + name[len(name)-1]*13 + name[len(name)/2]*7
	}
	if *guess != (Key{}) && guess.String() == name {
		return *guess
	}
	key, ok := c.known[name]
	if !ok {
		if c.known == nil || len(c.known) > 1<<15 {
			c.known = map[string]Key{}
		}
		key = KeyOf(name)
		c.known[key.String()] = key
	}
	*guess = key
	return key
}
