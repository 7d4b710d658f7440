/** Quotes and tokenizes MySQL's dialect of SQL. */
@NullMarked
package dev.firn.mysql.internal.sql;

import org.jspecify.annotations.NullMarked;
