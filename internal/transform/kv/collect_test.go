package kv

import (
	"fmt"
	"strconv"
	"testing"

	"datastash/event"
)

func TestCollectorGroupsRepeatedKeysOfWideObjects(t *testing.T) {
	const keyCount = 3 * maxScannedFields
	for skipDuplicates, expected := range map[bool]string{false: `["a","a","b","a"]`, true: `["a","b"]`} {
		c := Collector{Object: new(event.Object), SkipDuplicates: skipDuplicates}
		for _, value := range []string{"a", "a", "b", "a"} {
			for i := range keyCount {
				c.Add(event.KeyOf(strconv.Itoa(i)), event.String(value))
			}
		}
		if len(c.Object.Fields) != keyCount {
			t.Fatalf("got %d fields, expected %d", len(c.Object.Fields), keyCount)
		}
		for i, field := range c.Object.Fields {
			actual := string(field.Value.AppendJSON(nil))
			if field.Key.String() != strconv.Itoa(i) || actual != expected {
				t.Fatalf("field %d is %s: %s, expected %s", i, field.Key, actual, expected)
			}
		}
	}
}

func TestCollectorComparesObjectsInAnyKeyOrder(t *testing.T) {
	var batch event.Batch
	c := Collector{Object: new(event.Object), SkipDuplicates: true}
	for _, text := range []string{`{"a":"1","b":["2","3"]}`, `{"b":["2","3"],"a":"1"}`, `{"a":"1","b":["3","2"]}`} {
		v, _ := batch.ParseJSON(text)
		c.Add(event.MessageKey, v)
	}
	actual := string(c.Lookup(event.MessageKey).AppendJSON(nil))
	if actual != `[{"a":"1","b":["2","3"]},{"a":"1","b":["3","2"]}]` {
		t.Error(actual)
	}
}

func BenchmarkCollector(b *testing.B) {
	for _, pairCount := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(pairCount), func(b *testing.B) {
			var keys []event.Key
			for i := range pairCount {
				keys = append(keys, event.KeyOf(strconv.Itoa(i)))
			}
			for b.Loop() {
				c := Collector{Object: new(event.Object), SkipDuplicates: true}
				for _, key := range keys {
					c.Add(key, event.String("v"))
					c.Add(event.MessageKey, event.String(key.String()))
				}
			}
		})
	}
}
