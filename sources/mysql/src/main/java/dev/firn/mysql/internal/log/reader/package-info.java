/** Fetches the binlog, and parses its events into transactions of rows and statement effects. */
@NullMarked
package dev.firn.mysql.internal.log.reader;

import org.jspecify.annotations.NullMarked;
