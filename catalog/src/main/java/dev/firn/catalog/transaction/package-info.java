/** Changes several tables of a catalog in one transaction, where the catalog can. */
@NullMarked
package dev.firn.catalog.transaction;

import org.jspecify.annotations.NullMarked;
