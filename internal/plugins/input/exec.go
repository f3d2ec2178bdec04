package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"time"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/schedule"
	"datastash/internal/connector/subprocess"
	"datastash/plugin"
)

type execOptions struct {
	Command  string             `opt:"command,required" doc:"A command line for sh, or on Windows for cmd."`
	Interval time.Duration      `opt:"interval" doc:"Time from the start of one run to the next."`
	Schedule *schedule.Schedule `opt:"schedule" doc:"When to run, as a cron line, instead of interval."`
	Codec    *plugin.Codec      `opt:"codec" default:"plain" doc:"How the command's whole output becomes events."`
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "exec",
		Summary: "Runs a shell command on a schedule, and reads its output.",
		Details: "Events get `host`, `command`, `[@metadata][exit_status]` and `[@metadata][duration]` in seconds, also if the command fails. " +
			"Runs never overlap. With `--once` the command runs once, immediately. The output may have 64 MB; the pipe input streams any amount.",
		Example: `exec { command => "df -P | tail -n +2" interval => 60 codec => line }`,
	}, newExec)
}

type execInput struct {
	execOptions
	env      *plugin.Env
	schedule schedule.Schedule
}

func newExec(env *plugin.Env, o execOptions) (_ plugin.Input, err error) {
	in := &execInput{execOptions: o, env: env}
	switch {
	case o.Schedule != nil && o.Interval > 0, o.Schedule == nil && o.Interval <= 0 && !env.Once:
		err = plugin.BadOption("interval", "give either a positive interval or a schedule").WithHint("for example, interval => 60")
	case env.Once:
	case o.Schedule != nil:
		in.schedule = *o.Schedule
	default:
		in.schedule, err = schedule.Parse("every", o.Interval.String())
	}
	return in, err
}

func (in *execInput) Traits() plugin.InputTraits {
	return plugin.InputTraits{Finite: in.schedule.Finite(), Volatile: true}
}

func (in *execInput) Run(ctx context.Context, sink plugin.Sink) error {
	return in.schedule.Run(ctx, func() error {
		start := time.Now()
		output, exitStatus, err := in.runCommand(ctx)
		if err != nil || ctx.Err() != nil { // the output of a stopped command is incomplete
			return err
		}
		if exitStatus != 0 {
			in.env.Log.Warn(fmt.Sprintf("the command of %s exited with status %d", in.env.ID, exitStatus))
		}
		duration := event.Float(time.Since(start).Seconds())
		if in.env.ECS {
			duration = event.Int(time.Since(start).Nanoseconds())
		}
		source := &plugin.Source{Name: in.env.ID, ID: plugin.NewID(), Fields: []plugin.SourceField{
			textField(in.env.Field("host", "[host][name]"), in.env.Hostname),
			textField(in.env.Field("command", "[process][command_line]"), diag.Redact(in.Command)),
			{Path: in.env.Field("[@metadata][exit_status]", "[process][exit_code]"), Value: event.Int(int64(exitStatus))},
			{Path: in.env.Field("[@metadata][duration]", "[@metadata][input][exec][process][elapsed_time]"), Value: duration},
		}}
		return sendBody(sink, source, in.Codec, output, nil)
	})
}

func (in *execInput) runCommand(ctx context.Context) (output []byte, exitStatus int, err error) {
	command := subprocess.Command{"sh", "-c", in.Command}
	if runtime.GOOS == "windows" {
		command = subprocess.Command{"cmd", "/C", in.Command}
	}
	process, reader, err := command.StartPiped()
	if err != nil {
		return nil, 0, err
	}
	stop := func() {
		process.Stop()
		reader.Close() // a background process may hold the pipe open
	}
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	process.CloseInput()
	output, err = io.ReadAll(io.LimitReader(reader, plugin.MaxRecord+1))
	switch {
	case ctx.Err() != nil:
		return nil, 0, nil
	case err != nil:
		return nil, 0, err
	case len(output) > plugin.MaxRecord:
		return nil, 0, fmt.Errorf("the command's output is larger than %d MB; use the pipe input", plugin.MaxRecord>>20)
	}
	err = process.Wait()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return output, failure.ExitCode(), nil
	}
	return output, 0, err
}
