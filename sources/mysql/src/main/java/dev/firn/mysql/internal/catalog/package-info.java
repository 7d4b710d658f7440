/** Describes tables, and replays their DDL from the binlog to give each column a lasting id. */
@NullMarked
package dev.firn.mysql.internal.catalog;

import org.jspecify.annotations.NullMarked;
