/** What the command prints: rows, tables, progress and JSON logs. */
@NullMarked
package dev.firn.cli.internal.output;

import org.jspecify.annotations.NullMarked;
