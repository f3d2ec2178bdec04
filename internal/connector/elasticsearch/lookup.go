package elasticsearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"datastash/event"
	"datastash/internal/connector/httpclient"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

// LookupOptions describe the search that the elasticsearch filter makes for each event.
type LookupOptions struct {
	ClusterOptions
	Index         *event.Template `opt:"index" doc:"Indexes to search, separated by commas; by default all."`
	Query         *event.Template `opt:"query" doc:"A query in the query string syntax, with placeholders."`
	QueryTemplate string          `opt:"query_template" doc:"A file with a whole search request as JSON, with placeholders."`
	QueryType     string          `opt:"query_type" default:"dsl" enum:"dsl" doc:"ES|QL is not supported."`
	ResultSize    int             `opt:"result_size" default:"1" min:"0" doc:"Most hits of query."`
	Sort          string          `opt:"sort" default:"@timestamp:desc" doc:"The order of query's hits, as field:direction pairs separated by commas."`
	EnableSort    bool            `opt:"enable_sort" default:"true" doc:"Whether sort applies."`
}

// Lookup makes a search for an event. It is safe for concurrent use.
type Lookup struct {
	cluster  *cluster
	options  LookupOptions
	template *event.Template
}

// SearchRequest points into no batch.
type SearchRequest struct {
	path string
	body []byte
}

// NewLookup checks the options, without connecting.
func NewLookup(env *plugin.Env, o LookupOptions) (*Lookup, error) {
	cluster, err := newCluster(env, o.ClusterOptions)
	l := &Lookup{cluster: cluster, options: o}
	if (o.Query == nil) == (o.QueryTemplate == "") {
		return l, errors.Join(err, plugin.BadOption("query", "give either query or query_template"))
	}
	if o.QueryTemplate == "" {
		return l, err
	}
	text, errTemplate := charset.ReadFile(o.QueryTemplate)
	if errTemplate == nil {
		l.template, errTemplate = event.ParseTemplate(text)
	}
	if errTemplate != nil {
		err = errors.Join(err, plugin.BadOption("query_template", "cannot read the template: %v", errTemplate))
	}
	return l, err
}

// CountParallel returns how many searches may be in flight.
func (l *Lookup) CountParallel() int { return l.cluster.countParallel() }

// BuildRequest fills in the placeholders from e.
func (l *Lookup) BuildRequest(e *event.Event) (request SearchRequest, err error) {
	o := &l.options
	var index []byte
	var missing string
	if o.Index != nil {
		if index, missing = o.Index.AppendEscaped(nil, e, nil); missing != "" {
			return request, fmt.Errorf("index needs %s, which is missing", missing)
		}
		if len(index) == 0 && !o.Index.Static() || strings.Count(string(index), "*")+strings.Count(string(index), ",") > strings.Count(o.Index.String(), "*")+strings.Count(o.Index.String(), ",") {
			return request, errors.New("a value in index is empty, or has a wildcard or a comma")
		}
	}
	request.path = buildSearchPath(string(index))
	if l.template != nil {
		request.body, missing = httpclient.AppendJSON(nil, l.template, e)
	} else {
		var query []byte
		query, missing = o.Query.AppendEscaped(nil, e, appendQueryTerm)
		request.body = fmt.Appendf(nil, `{"size":%d,"query":{"query_string":{"query":%s}}}`, o.ResultSize, event.AppendJSONString(nil, string(query)))
		if o.EnableSort {
			request.path = httpclient.WithQuery(request.path, "sort", o.Sort)
		}
	}
	if missing != "" {
		return request, fmt.Errorf("the query needs %s, which is missing", missing)
	}
	return request, nil
}

// appendQueryTerm appends value to a query string as literal text.
func appendQueryTerm(query []byte, value string) []byte {
	isQuoted := false
	for i := 0; i < len(query); i++ {
		if query[i] == '\\' {
			i++
		} else if query[i] == '"' {
			isQuoted = !isQuoted
		}
	}
	// A backslash does not keep a leading < or > from starting a range.
	needsQuotes := !isQuoted && (value == "" || value[0] == '<' || value[0] == '>' || value == "AND" || value == "OR" || value == "NOT")
	if needsQuotes {
		query = append(query, '"')
	}
	for _, character := range value {
		if strings.ContainsRune("+-=&|!(){}[]^\"~*?:\\/ \t\r\n\u3000", character) {
			query = append(query, '\\')
		}
		query = append(query, string(character)...)
	}
	if needsQuotes {
		query = append(query, '"')
	}
	return query
}

// Search returns the response's text, and retries while the cluster is unavailable.
func (l *Lookup) Search(ctx context.Context, request SearchRequest) (string, error) {
	response, err := l.cluster.call(ctx, http.MethodPost, request.path, request.body)
	if err != nil {
		return "", err
	}
	return string(response.Body), nil
}
