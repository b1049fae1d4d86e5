// Follows the page's one link, where the server has said to. It is inlined, as the page is at the app's address.

const onward = document.getElementById("onward");
if (onward instanceof HTMLAnchorElement && onward.dataset.followAfter) {
  setTimeout(() => location.replace(onward.href), Number(onward.dataset.followAfter));
}
