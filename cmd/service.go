package cmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

// serve polls until the context ends. No error stops it: an outage is waited out.
func (a *app) serve(ctx context.Context, options restructure.Options, tasks []task) {
	a.log.Info("the service has started", "version", currentVersion())
	defer a.log.Info("the service has stopped")
	a.terminal = nil
	var polled []restructure.Task
	for _, task := range tasks {
		a.monitor.Started(string(task.name))
		polled = append(polled, restructure.Task{Interval: task.interval, Run: func(ctx context.Context) error { return a.poll(ctx, task) }})
	}
	if a.awaitServers(ctx, options, tasks[0]) {
		a.monitor.SetReady(true)
		defer context.AfterFunc(ctx, func() { a.monitor.SetReady(false) })()
		restructure.Poll(ctx, polled...)
	}
}

// awaitServers keeps a replica with wrong keys from looking ready, and a server
// that starts a moment after us from costing each task a whole interval.
func (a *app) awaitServers(ctx context.Context, options restructure.Options, first task) (reached bool) {
	for pause := time.Second; ; pause = min(2*pause, first.interval) {
		err := reachServers(ctx, options)
		if err == nil || ctx.Err() != nil {
			return ctx.Err() == nil
		}
		a.log.Error("not ready, and will try again", "error", err)
		a.monitor.Failed(string(first.name), "")
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
}

// reachServers accepts an input that does not exist: the sink may not have written anything yet.
func reachServers(ctx context.Context, options restructure.Options) error {
	for _, input := range options.Inputs {
		if err := reachInput(ctx, options.Source, input); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot reach the source: %w", err)
		}
	}
	return errors.Join(reachTarget(ctx, options), reachRedis(ctx, options))
}

// poll makes one pass of a task, and reports how it went.
func (a *app) poll(ctx context.Context, task task) error {
	name, err := string(task.name), a.watch(ctx, task.name, task.pass)
	switch {
	case ctx.Err() != nil, a.tally.TopicsFailed(): // each was logged and counted
	case err == nil, errors.Is(err, errDamaged), errors.Is(err, restructure.ErrUnfinished):
		a.monitor.Succeeded(name)
	default:
		a.log.Error("a pass failed, and will be tried again", "task", name, "error", err)
		a.monitor.Failed(name, "")
	}
	return err
}
