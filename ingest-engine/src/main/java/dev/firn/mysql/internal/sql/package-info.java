/** DESCRIBE. */
@NullMarked
package dev.firn.mysql.internal.sql;

import org.jspecify.annotations.NullMarked;
