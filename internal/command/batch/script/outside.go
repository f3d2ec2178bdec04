package script

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"datastash/internal/connector/httpclient"
	"datastash/internal/storage"
	"datastash/internal/storage/atomicfile"
	"datastash/internal/storage/state"
	"datastash/internal/transform/script"
	"datastash/plugin"
)

// outside is how the function of an input or an output reaches files and servers.
type outside struct {
	// ctx is nil at the top level, which -t runs too, and in other roles.
	ctx    context.Context
	client *httpclient.Client
	files  state.Files
}

func (o *outside) names() starlark.StringDict {
	module := func(name string, functions map[string]func(script.Args) (starlark.Value, error)) starlark.Value {
		members := starlark.StringDict{}
		for member, call := range functions {
			members[member] = script.Func(name+"."+member, func(args script.Args) (starlark.Value, error) {
				if o.ctx == nil {
					return nil, fmt.Errorf("only the function of an input or an output may use %s", name)
				}
				return call(args)
			})
		}
		return &starlarkstruct.Module{Name: name, Members: members}
	}
	type functions = map[string]func(script.Args) (starlark.Value, error)
	return starlark.StringDict{
		"http":  module("http", functions{"request": o.request}),
		"files": module("files", functions{"read": o.read, "write": o.write}),
	}
}

// Close ends the connections, and flushes the files.
func (o *outside) Close() (err error) {
	if o.client != nil {
		err = o.client.Close()
	}
	return errors.Join(err, o.files.Sync(), o.files.Close())
}

func (o *outside) read(args script.Args) (starlark.Value, error) {
	var path string
	if err := args.Unpack("path", &path); err != nil {
		return nil, err
	}
	text, err := storage.ReadText(o.ctx, path, math.MaxInt64-1)
	return starlark.String(text), err
}

func (o *outside) write(args script.Args) (starlark.Value, error) {
	var path, text string
	var appends bool
	if err := args.Unpack("path", &path, "text", &text, "append?", &appends); err != nil {
		return nil, err
	} else if !appends {
		return starlark.None, atomicfile.Replace(path, []byte(text))
	}
	return starlark.None, o.files.Append(plugin.File{Path: path}, []byte(text))
}

// request fails on any answer but a success, unless the script asks to see it,
// so that an output cannot lose rows by forgetting to look.
func (o *outside) request(args script.Args) (_ starlark.Value, err error) {
	r, body, headers, check := &httpclient.Request{Header: http.Header{}}, "", new(starlark.Dict), true
	if err := args.Unpack("method", &r.Method, "url", &r.URL, "headers?", &headers, "body?", &body, "check?", &check); err != nil {
		return nil, err
	}
	for key, value := range headers.Entries() {
		name, _ := starlark.AsString(key)
		text, isText := starlark.AsString(value)
		if !isText {
			text = value.String()
		}
		if err := httpclient.CheckHeader(name, text); err != nil {
			return nil, err
		}
		r.Header.Set(name, text)
	}
	if o.client == nil {
		if o.client, err = httpclient.New(nil, httpclient.Defaults()); err != nil {
			return nil, err
		}
	}
	r.Method, r.Body = strings.ToUpper(r.Method), []byte(body)
	reply, err := o.client.Try(o.ctx, r)
	if err != nil {
		return nil, err
	} else if check && !reply.OK() {
		return nil, o.client.NewStatusError(r, reply)
	}
	text, err := reply.Text()
	return starlarkstruct.FromStringDict(starlark.String("response"), starlark.StringDict{
		"status": starlark.MakeInt(reply.Status), "headers": script.FromValue(reply.HeaderValue()), "body": starlark.String(text),
	}), err
}
