/** DESCRIBE. */
@NullMarked
package dev.firn.mysql.internal.log;

import org.jspecify.annotations.NullMarked;
