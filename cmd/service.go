package cmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/monitor"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

// serve polls until the context ends. Once it has started, no error stops it: an outage is waited out.
// Without tasks, it only keeps the tables.
func (a *app) serve(ctx context.Context, tables tablesFlags, options restructure.Options, tasks []task) error {
	a.serving.Store(true)
	a.terminal = nil
	if err := a.serveMetrics(); err != nil {
		return err
	}
	syncs, err := a.startTables(tables, len(tasks) > 0 && a.settings.Worker.Enable)
	if err != nil {
		return err
	}
	var polled []restructure.Task
	for _, task := range tasks {
		a.monitor.Started(string(task.name))
		polled = append(polled, restructure.Task{Interval: task.interval, Run: func(ctx context.Context) error { return a.poll(ctx, task) }})
	}
	a.log.Info("the service has started", "version", currentVersion())
	defer a.log.Info("the service has stopped")
	var beside sync.WaitGroup // so that a sync never holds up the other tasks
	defer beside.Wait()
	beside.Go(func() { restructure.Poll(ctx, syncs...) })
	if len(tasks) == 0 || a.awaitServers(ctx, options, tasks[0]) {
		a.monitor.SetReady(true)
		context.AfterFunc(ctx, func() { a.monitor.SetReady(false) })
		restructure.Poll(ctx, polled...)
	}
	<-ctx.Done()
	return nil
}

func (a *app) serveMetrics() error {
	return a.listen("service.listen", a.settings.Service.Listen, a.monitor.Handler(), "serving health and metrics")
}

// listen serves until the process ends. A blank address is none.
func (a *app) listen(key, address string, handler http.Handler, message string) error {
	if address == "" || a.flags.dryRun {
		return nil
	}
	listener, err := monitor.Serve(address, handler)
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	a.closeLater(listener)
	a.log.Info(message, "address", listener.Addr().String())
	return nil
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
	err := a.watch(ctx, task.name, task.pass)
	switch {
	case ctx.Err() != nil, a.tally.TopicsFailed(): // each was logged and counted
	case errors.Is(err, errDamaged), errors.Is(err, restructure.ErrUnfinished):
		a.notePass(task.name, nil)
	default:
		a.notePass(task.name, err)
	}
	return err
}

func (a *app) notePass(task progress.Task, err error) {
	if err == nil {
		a.monitor.Succeeded(string(task))
		return
	}
	a.log.Error("a pass failed, and will be tried again", "task", string(task), "error", err)
	a.monitor.Failed(string(task), "")
}
