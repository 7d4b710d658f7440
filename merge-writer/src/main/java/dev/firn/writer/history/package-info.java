/** Keeps a type 2 history table beside a table: one row for each state that a row has had. */
@NullMarked
package dev.firn.writer.history;

import org.jspecify.annotations.NullMarked;
