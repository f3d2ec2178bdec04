package elasticsearch

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"datastash/event"
	"datastash/internal/connector/httpclient"
)

// Result is the response to a search. Its values point into a batch.
type Result struct {
	Hits         []event.Value
	TotalHits    int64
	Aggregations event.Value
	scrollID     string
}

// ParseResult reads the response to a search, and refuses a partial one.
func ParseResult(b *event.Batch, response string) (Result, error) {
	root, err := b.ParseJSON(response)
	if err != nil || GetMember(root, "hits").Object() == nil {
		return Result{}, errors.New("the response is not a search result; check hosts and path")
	}
	if GetMember(root, "_shards", "failed").Int() > 0 {
		return Result{}, fmt.Errorf("the result is partial, since a shard failed with %s", GetMember(firstItem(GetMember(root, "_shards", "failures")), "reason", "type"))
	}
	if GetMember(root, "timed_out").Bool() {
		return Result{}, errors.New("the result is partial, since the search timed out")
	}
	total := GetMember(root, "hits", "total")
	if total.Object() != nil {
		total = GetMember(total, "value")
	}
	scrollID, _ := GetMember(root, "_scroll_id").Str()
	return Result{GetMember(root, "hits", "hits").Array(), total.Int(), GetMember(root, "aggregations"), scrollID}, nil
}

func firstItem(array event.Value) event.Value {
	if items := array.Array(); len(items) > 0 {
		return items[0]
	}
	return event.Null()
}

// GetMember returns the value under a sequence of keys, or null.
func GetMember(value event.Value, names ...string) event.Value {
	for _, name := range names {
		fields := value.Fields()
		value = event.Null()
		for _, field := range fields {
			if field.Key.String() == name {
				value = field.Value
			}
		}
	}
	return value
}

// IsQueryError reports whether the server refused one search, and may accept others.
func IsQueryError(err error) bool {
	failure, ok := errors.AsType[*httpclient.Error](err)
	return ok && (failure.Status == http.StatusBadRequest || failure.Status == http.StatusNotFound)
}

// buildSearchPath returns the search API's path for index, which is empty for all indexes.
func buildSearchPath(index string) string {
	return strings.TrimPrefix(url.PathEscape(index)+"/_search", "/")
}
