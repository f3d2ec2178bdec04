package output

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"datastash/event"
	"datastash/internal/transform/pycompat"
	"datastash/plugin"
	"datastash/plugin/role"
)

type loggerOptions struct {
	Width int `opt:"width" default:"80" min:"1" max:"100000" doc:"The length of a line, which the cells share equally."`
}

func init() {
	role.RegisterOutput(plugin.Doc{Name: "logger", Summary: "Shows rows in the log, at level 10."},
		func(env *plugin.Env, o loggerOptions) (role.Output, error) { return logger{o, env.Log}, nil })
}

type logger struct {
	loggerOptions
	log *slog.Logger
}

func (l logger) Write(ctx context.Context, t *role.Table) error {
	if !l.log.Enabled(ctx, slog.LevelDebug) {
		return nil
	}
	const between = " | "
	width := max((l.Width+len(between))/len(t.Columns)-len(between), 1)
	show := func(row []event.Value) {
		cells := make([]string, len(row))
		for i, v := range row {
			cells[i] = fmt.Sprintf("%-*.*s", width, width, strings.Join(strings.Fields(pycompat.Str(v)), " "))
		}
		l.log.Debug(strings.TrimRight(strings.Join(cells, between), " "))
	}
	var header []event.Value
	for _, name := range t.Columns {
		header = append(header, event.String(name))
	}
	show(header)
	for _, row := range t.Rows {
		show(row)
	}
	return nil
}
