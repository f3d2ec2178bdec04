package event

import "slices"

// Field is one entry of an Object.
type Field struct {
	Key   Key
	Value Value
}

// Object is a hash that keeps the order of its keys.
type Object struct{ Fields []Field }

func (o *Object) index(key Key) int {
	for i := range o.Fields {
		if o.Fields[i].Key == key {
			return i
		}
	}
	return -1
}

// Lookup returns the value under key, or nil. The pointer is good until a
// field is added or removed.
func (o *Object) Lookup(key Key) *Value {
	if i := o.index(key); i >= 0 {
		return &o.Fields[i].Value
	}
	return nil
}

// GetAt returns the value under key, or null. It looks at index first.
func (o *Object) GetAt(index int, key Key) Value {
	if index >= len(o.Fields) || o.Fields[index].Key != key {
		if index = o.index(key); index < 0 {
			return Value{}
		}
	}
	return o.Fields[index].Value
}

// Put sets or adds a field.
func (o *Object) Put(key Key, v Value) {
	if i := o.index(key); i >= 0 {
		o.Fields[i].Value = v
	} else {
		o.Append(key, v)
	}
}

// Append adds a field that the caller knows to be new.
func (o *Object) Append(key Key, v Value) { o.Fields = append(o.Fields, Field{key, v}) }

// KeySet is some keys that are removed together.
type KeySet struct {
	keys []Key
	bits uint64
}

// Add puts a key in the set.
func (s *KeySet) Add(key Key) { s.keys, s.bits = append(s.keys, key), s.bits|key.text.bit }

// Has reports whether a key is in the set.
func (s *KeySet) Has(key Key) bool { return key.text.bit&s.bits != 0 && slices.Contains(s.keys, key) }

// DeleteAll removes the fields whose keys are in the set.
func (o *Object) DeleteAll(s *KeySet) {
	kept, fields := 0, o.Fields
	for i := range fields {
		if !s.Has(fields[i].Key) {
			fields[kept] = fields[i]
			kept++
		}
	}
	o.Fields = fields[:kept]
}

// Delete removes a field if it is there.
func (o *Object) Delete(key Key) {
	if i := o.index(key); i >= 0 {
		o.Fields = append(o.Fields[:i], o.Fields[i+1:]...)
	}
}
