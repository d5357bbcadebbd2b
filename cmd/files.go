package cmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/files"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

func (a *app) filesCommand() *cobra.Command {
	var options files.Options
	command := &cobra.Command{
		Use:   "files [flags]",
		Short: "List the outputs from the catalog, or those that changed since a cursor",
		Long: `Lists the outputs with their size, hash, rows and times, without listing the tree. With --save and --since,
a job that follows the tree gets only what was added, changed or removed since it last looked.`,
		Example: `  radar-output-restructure files -o out --topic questionnaire_mood
  radar-output-restructure files -o out --since cursor.json --save cursor.json --as json
  radar-output-restructure files -o out --as sha256sum --file SHA256SUMS`,
	}
	command.Flags().StringVar(&options.As, "as", "text", "`form` of the result: text, csv, json, or sha256sum, which reads and checks each file")
	command.Flags().StringVar(&options.Since, "since", "", "only what has changed after the cursor in this `file`")
	command.Flags().StringVar(&options.Save, "save", "", "write a cursor to this `file`, once all lines are out")
	a.addListFlags(command, "")
	var list *files.List
	var toCursor func(write func(io.Writer) error) error
	a.readingTree(command, &options.Selection, func(from tree.Tree) (_ treeReader, err error) {
		if err := a.selectByRealIDs(&options.Selection); err != nil {
			return nil, err
		}
		list, err = files.New(options)
		if err == nil && options.Save != "" {
			toCursor, err = a.allow(result{flag: "--save", name: options.Save, isRenewed: options.Save == options.Since}, from.Formats)
		}
		return list, err
	})
	command.PostRunE = func(*cobra.Command, []string) error {
		if toCursor == nil {
			return nil
		}
		if err := toCursor(list.WriteCursor); err != nil {
			return fmt.Errorf("cannot save the cursor: %w", err)
		}
		return nil
	}
	return command
}
