package cmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

func (a *app) statusCommand() *cobra.Command {
	var as string
	var asJSON bool
	command := &cobra.Command{
		Use:   "status [flags] [INPUT...]",
		Short: "Show how far each topic is",
		Long: `Shows for each topic the files that are done, waiting and damaged, the last commit, the oldest
waiting file, why files wait, who holds the lease, and gaps in the offsets. It reads no record and changes nothing.`,
		Example: "  radar-output-restructure status -o out examples/topics",
		RunE: a.withSettings(func(ctx context.Context) error {
			if as != "text" && as != "json" {
				return usageError{fmt.Errorf("--as is %q, and must be text or json", as)}
			}
			job, err := a.newJob()
			if err != nil {
				return err
			}
			a.warnOfMissingTree()
			topics, err := job.Status(ctx)
			if err != nil && len(topics) == 0 {
				return err
			}
			if len(topics) == 0 {
				a.log.Warn(noFiles)
			}
			if asJSON || as == "json" {
				return cmp.Or(json.NewEncoder(a.stdout).Encode(map[string]any{"topics": topics}), err)
			}
			return cmp.Or(printStatus(a.stdout, topics), err)
		}),
	}
	a.addRunFlags(command.Flags(), pollingFlags, "format compression deduplicate cache-size dry-run timer")
	command.Flags().StringVar(&as, "as", "text", "`form` of the result: text or json")
	command.Flags().BoolVar(&asJSON, "json", false, "the same as --as json")
	return command
}

func printStatus(out io.Writer, topics []restructure.TopicStatus) error {
	when := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return t.Format(time.RFC3339)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TOPIC\tDONE\tWAITING\tDAMAGED\tLAST COMMIT\tWAITING SINCE\tLEASE")
	for _, t := range topics {
		name := progress.Printable(t.Topic)
		if t.Excluded {
			name += " (excluded)"
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\t%s\t%s\n", name, t.Done, t.Waiting, len(t.Damaged),
			when(t.LastCommit), when(t.WaitingSince), progress.Printable(cmp.Or(t.LeaseOwner, "-")))
	}
	for _, t := range topics {
		if t.OldestWaiting != "" {
			fmt.Fprintf(table, "oldest waiting: %s\n", progress.Printable(t.OldestWaiting))
		}
		for _, wait := range t.Waits {
			reason := string(wait.Reason)
			if wait.Output != "" {
				reason += ": " + wait.Output + ": " + wait.Cause
			}
			fmt.Fprintf(table, "waiting: %s, %d of its files: %s\n", progress.Printable(t.Topic), wait.Files, progress.Printable(reason))
		}
		for _, file := range t.Damaged {
			fmt.Fprintf(table, "damaged: %s: %s\n", progress.Printable(file.Path), progress.Printable(file.Cause))
		}
		for _, gap := range t.Gaps {
			fmt.Fprintf(table, "gap: %s, partition %d, offsets %d to %d\n", progress.Printable(t.Topic), gap.Partition, gap.From, gap.To)
		}
	}
	return table.Flush()
}
