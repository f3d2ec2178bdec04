package filter

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"datastash/event"
	"datastash/internal/connector/dns"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

type dnsOptions struct {
	Resolve         []*event.Path `opt:"resolve" doc:"Fields with a host name to find the address of. IPv4 comes first."`
	Reverse         []*event.Path `opt:"reverse" doc:"Fields with an address to find the host name of."`
	Action          string        `opt:"action" default:"append" enum:"append,replace" doc:"append makes the field an array of its value and the result."`
	HitCacheSize    int           `opt:"hit_cache_size" default:"10000" min:"0" doc:"Most results to cache."`
	HitCacheTTL     time.Duration `opt:"hit_cache_ttl" default:"60" doc:"How long a result is cached."`
	FailedCacheSize int           `opt:"failed_cache_size" default:"10000" min:"0" doc:"Most failures to cache."`
	FailedCacheTTL  time.Duration `opt:"failed_cache_ttl" default:"5" doc:"How long a failure is cached."`
	TimeoutTags     []string      `opt:"tag_on_timeout" default:"_dnstimeout" doc:"Tags for an event whose query got no response."`
	dns.Options
}

// dnsParallelQueries is how many queries one worker has in flight.
const dnsParallelQueries = 16

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "dns",
		Summary: "Resolves host names to addresses, and addresses to host names.",
		Details: "Queries run concurrently, and all workers share the caches. A missing field is skipped. The filter stops, without the common " +
			"options, at a field that does not resolve, is not text, or has several values.",
		Example: `dns { reverse => ["client"] action => "replace" nameserver => ["192.0.2.53"] }`,
	}, newDNS)
}

// dnsFilter is shared by the workers.
type dnsFilter struct {
	dnsOptions
	failureLog
	resolver *dns.Resolver
	hits     *expiringCache[string]
	failures *expiringCache[error]
	inFlight singleflight.Group
}

type dnsQuery struct {
	event        *event.Event
	text, result string
	err          error
}

func newDNS(env *plugin.Env, o dnsOptions) (plugin.Filter, error) {
	return plugin.Shared(env, func() (*dnsFilter, error) {
		resolver, err := dns.NewResolver(o.Options)
		return &dnsFilter{
			dnsOptions: o, failureLog: failureLog{env: env}, resolver: resolver,
			hits:     newExpiringCache[string](o.HitCacheSize, o.HitCacheTTL),
			failures: newExpiringCache[error](o.FailedCacheSize, o.FailedCacheTTL),
		}, err
	})
}

func (f *dnsFilter) Traits() plugin.FilterTraits {
	traits := plugin.FilterTraits{Effects: true, Parallel: dnsParallelQueries, Handles: slices.Concat(f.Resolve, f.Reverse)}
	for _, field := range traits.Handles {
		traits.Copies = append(traits.Copies, [2]*event.Path{field, field})
	}
	return traits
}

func (f *dnsFilter) Filter(b *event.Batch) {
	for i, field := range slices.Concat(f.Resolve, f.Reverse) {
		queries := f.collectQueries(b, field)
		err := httpclient.Each(f.env.RunContext(), len(queries), dnsParallelQueries, nil, func(ctx context.Context, index int) error {
			query := &queries[index]
			query.result, query.err = f.lookUp(ctx, query.text, i >= len(f.Resolve))
			return ctx.Err()
		})
		if err != nil {
			f.failRun(b, err)
			return
		}
		for _, query := range queries {
			f.storeResult(field, query)
		}
	}
}

func (f *dnsFilter) collectQueries(b *event.Batch, field *event.Path) (queries []dnsQuery) {
	for _, e := range b.Events {
		value := e.Get(field)
		if value.IsNull() || !e.Succeeded() {
			continue
		}
		if text, isText := firstValue(value).Str(); isText && len(value.Array()) <= 1 {
			queries = append(queries, dnsQuery{event: e, text: text})
		} else {
			e.Fail()
		}
	}
	return queries
}

func (f *dnsFilter) lookUp(ctx context.Context, text string, isReverse bool) (string, error) {
	prefix, resolve := "name ", f.resolver.ResolveName
	if isReverse {
		prefix, resolve = "addr ", f.resolver.ResolveAddress
	}
	key := prefix + text
	result, err, _ := f.inFlight.Do(key, func() (any, error) {
		if result, isCached := f.hits.get(key); isCached {
			return result, nil
		}
		if err, isCached := f.failures.get(key); isCached {
			return "", err
		}
		result, err := resolve(ctx, strings.TrimPrefix(key, prefix)) // text points into the batch
		if err == nil {
			f.hits.put(key, result)
		} else {
			f.failures.put(key, err)
		}
		return result, err
	})
	return result.(string), err
}

func (f *dnsFilter) storeResult(field *event.Path, query dnsQuery) {
	e, result := query.event, event.String(query.result)
	switch value, b := e.Find(field), e.Batch(); {
	case errors.Is(query.err, dns.ErrNoResponse):
		f.failEvent(e, f.TimeoutTags, query.err)
	case query.err != nil:
		e.Fail()
	case f.Action == "append":
		*value = b.Extend(b.Items(*value), result)
	case value.Kind() == event.KindArray:
		*value = b.Extend(nil, result)
	default:
		*value = result
	}
}
