package cmd

import (
	"context"
	"errors"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

// serve polls until the context ends. No error stops it: an outage is waited out.
func (a *app) serve(ctx context.Context, options restructure.Options, tasks []task) {
	a.log.Info("the service has started", "version", currentVersion())
	defer a.log.Info("the service has stopped")
	defer context.AfterFunc(ctx, func() { a.monitor.SetReady(false) })()
	a.terminal = nil
	ready := false
	var polled []restructure.Task
	for _, task := range tasks {
		name := string(task.name)
		a.monitor.Started(name)
		polled = append(polled, restructure.Task{Interval: task.interval, Run: func(ctx context.Context) error {
			err := a.watch(ctx, task.name, func(ctx context.Context) error {
				if !ready {
					if err := errors.Join(reachTarget(ctx, options), reachRedis(ctx, options)); err != nil {
						return err
					}
					ready = true
					a.monitor.SetReady(true)
				}
				return task.pass(ctx)
			})
			switch {
			case ctx.Err() != nil, a.tally.TopicsFailed(): // each was logged and counted
			case err == nil, errors.Is(err, errDamaged), errors.Is(err, restructure.ErrUnfinished):
				a.monitor.Succeeded(name)
			default:
				a.log.Error("a pass failed, and will be tried again", "task", name, "error", err)
				a.monitor.Failed(name, "")
			}
			return err
		}})
	}
	restructure.Poll(ctx, polled...)
}
