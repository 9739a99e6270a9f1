/* Circular lists whose links lie inside their members. A head and a lone link are both empty lists,
 * so removing a link twice is harmless. */
#ifndef PLAIT_BASE_LIST_H
#define PLAIT_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct list {
    struct list *next, *previous;
} list;

#define OWNER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Declares item. The body may remove that item, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot stand in parentheses */
#define list_each(item, head, type, member)                                                        \
    for (type *item = list_item_or_null(head, (head)->next, offsetof(type, member)), *item##_next; \
         item &&                                                                                   \
         (item##_next = list_item_or_null(head, item->member.next, offsetof(type, member)), true); \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* NULL if the list is empty. */
#define list_first(head, type, member)                                                             \
    ((type *)list_item_or_null(head, (head)->next, offsetof(type, member)))
#define list_pop(head, type, member) ((type *)list_pop_at(head, offsetof(type, member)))

static inline void *list_item_or_null(const list *head, list *at, size_t offset)
{
    return at == head ? NULL : (char *)at - offset;
}

static inline void list_init(list *head)
{
    head->next = head->previous = head;
}

static inline bool list_is_empty(const list *head)
{
    return head->next == head;
}

/* Given a member instead of the head, it inserts before that member. */
static inline void list_append(list *head, list *added)
{
    added->next = head;
    added->previous = head->previous;
    head->previous->next = added;
    head->previous = added;
}

static inline void list_prepend(list *head, list *added)
{
    list_append(head->next, added);
}

static inline void list_remove(list *removed)
{
    removed->previous->next = removed->next;
    removed->next->previous = removed->previous;
    list_init(removed);
}

static inline void *list_pop_at(list *head, size_t offset)
{
    list *first = head->next;

    if (first == head)
        return NULL;
    head->next = first->next;
    first->next->previous = head;
    list_init(first);
    return (char *)first - offset;
}

#endif
